"""nano-libero on LIBERO-PRO, behind a server that notes each prompt that it receives."""

import asyncio
import re
import zlib
from collections import Counter
from pathlib import Path

import tyro

import affordwire
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.evaluation.statistics import describe, tally
from affordwire.policies import Wrapper
from affordwire.serving.server import listening
from affordwire.serving.settings import ServeSettings
from affordwire.suites.libero_pro import NAME
from affordwire.suites.tasks import find_tasks


class Listener(Wrapper):
    def __init__(self, inner):
        super().__init__(inner)
        self.prompts = Counter()

    def act_batch(self, observations, heatmaps=False):
        for seen in observations:
            _, task, trial, query = seen.noise_key  # `task` is a checksum of the task's name.
            self.prompts[task, seen.instruction] += trial == query == 0
        return self.inner.act_batch(observations, heatmaps)


def scores(package: tyro.conf.Positional[Path], out: Path, trials: int = 1) -> None:
    """Evaluate nano-libero on all of LIBERO-PRO, and hold the prompts to the BDDL files' text."""
    files, policy = package / "libero/libero", Listener(affordwire.load("nano-libero"))
    settings = EvalSettings(NAME, trials=trials, benchmark_dir=files, workers=1)

    async def run():
        async with listening(policy, ServeSettings(port=0)) as url:
            return await asyncio.to_thread(evaluate, url, out, settings)

    summary = asyncio.run(run())
    for kind in "_lan", "_object", "_swap", "_task", "":
        own = [rates for suite, rates in summary["suites"].items() if suite.endswith(kind)]
        outcomes = [n < rates["successes"] for rates in own for n in range(rates["episodes"])]
        print(f"{kind or 'all'}: {describe(tally(outcomes))} of {len(outcomes)}")
    written = Counter()
    for task in find_tasks([NAME], benchmark_dir=files):
        (words,) = re.findall(r"\(:language (.*)\)", task.bddl.read_text())
        written[zlib.crc32(task.name.encode()), " ".join(words.lower().split())] += 1
    same, other = (written & policy.prompts).total(), policy.prompts.keys() - written.keys()
    print(
        f"The server got {same} of the files' {written.total()} prompts, and {len(other)} others."
    )
