"""LIBERO's suites and tasks, and finding the tasks that a user names."""

import difflib
import re
import runpy
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from affordwire.errors import AffordwireError
from affordwire.sim.episode import Task
from affordwire.sim.installation import package_folder
from affordwire.sim.problem import read_problem
from affordwire.suites import libero_plus, libero_pro
from affordwire.suites.custom import CUSTOM, bddl_files, custom_task, name_suites, no_tasks_in
from affordwire.suites.libero_plus.files import Files
from affordwire.suites.libero_plus.tasks import plus_task

SUITES = {
    "libero_spatial": 220,
    "libero_object": 280,
    "libero_goal": 300,
    "libero_10": 520,
    "libero_90": 400,
}
"""Each stock suite, with the most control steps that one of its episodes may take."""
STOCK_SUITE = libero_pro.STOCK_SUITE | libero_plus.STOCK_SUITE
STEP_LIMITS = SUITES | {suite: SUITES[stock] for suite, stock in STOCK_SUITE.items()}
"""The same for every suite that is known by name."""
SPELLINGS = {
    prefix + short: suite
    for short, suite in [*((s.removeprefix("libero_"), s) for s in SUITES), ("long", "libero_10")]
    for prefix in ("libero_", "libero", "")
}


def find_tasks(
    suites: Sequence[str],
    indices: Sequence[int] | None = None,
    modules: Sequence[str] = (),
    benchmark_dir: str | Path | None = None,
    published_prompts: bool = False,
) -> list[Task]:
    """The tasks that `--suite`, `--tasks` and `--modules` name.

    Args:
        suites: Names of LIBERO's, LIBERO-PRO's or LIBERO-plus's suites, folders of BDDL files, and
            single files.
        indices: Which tasks to take of each stock suite and folder. The default is all.
        modules: Modules or `.py` files that register the user's own classes with LIBERO.
        benchmark_dir: A copy of one of those two. By default, the one that `download` made.
        published_prompts: Take their instructions from the names of their files.

    Raises:
        AffordwireError: For an unknown suite or index, or a faulty BDDL file.
    """
    sources = list(dict.fromkeys(source for suite in suites for source in _sources(suite)))
    folder = Path(benchmark_dir) if benchmark_dir else None
    files = Files(folder or libero_plus.default_folder())
    loose = [one for one in sources if isinstance(one, Path) and not one.is_dir()]
    whole = [one for one in sources if isinstance(one, Path) and one.is_dir()]
    homes = list(dict.fromkeys(file.parent for file in loose))
    names = name_suites(whole + homes if len(homes) > 1 else whole, {*SPELLINGS, *STEP_LIMITS})

    tasks: list[Task] = []
    for source in sources:
        if isinstance(source, str):
            tasks += _named_suite(source, indices, folder, files, published_prompts)
        elif source in whole:
            suite, own = names[whole.index(source)], bddl_files(source)
            tasks += [custom_task(own[i], i, suite) for i in _chosen(suite, len(own), indices)]
        else:
            suite = names[len(whole) + homes.index(source.parent)] if len(homes) > 1 else CUSTOM
            tasks.append(custom_task(source, sum(task.suite == suite for task in tasks), suite))

    # Workers must find a file whatever their working folder.
    found = tuple(str(Path(m).expanduser().resolve()) if m.endswith(".py") else m for m in modules)
    tasks = [replace(task, modules=found) for task in tasks]
    for task in tasks:
        if not (task.stock or task.axis):
            _check(task)
    return tasks


def check_suite(suite: str) -> str:
    """The name of the stock suite that `suite` spells: `libero_10` for `LIBERO-Long`.

    Raises:
        AffordwireError: If it spells none.
    """
    spelling = re.sub(r"[\s_-]+", "_", suite.strip().lower())
    if spelling not in SPELLINGS:
        like = difflib.get_close_matches(spelling, STOCK_SUITE, n=1, cutoff=0.9)
        benchmark = "LIBERO-plus" if like and like[0] in libero_plus.SIZES else "LIBERO-PRO"
        hint = f" {benchmark}, which has no demos, has {like[0]}." if like else ""
        raise AffordwireError(f"There is no suite {suite!r}. LIBERO has {', '.join(SUITES)}.{hint}")
    return SPELLINGS[spelling]


@cache
def stock_tasks() -> list[Task]:
    """All 130 tasks. As in the benchmark, instructions come from the names, not the BDDL text."""
    root = package_folder("libero") / "libero"
    # Importing LIBERO's benchmark package for this one table would import torch too.
    names = runpy.run_path(str(root / "benchmark" / "libero_suite_task_map.py"))["libero_task_map"]
    return [
        Task(
            suite,
            index,
            name,
            instruction=re.sub(r"^[A-Z_]+SCENE\d+_", "", name).replace("_", " "),
            bddl=root / "bddl_files" / suite / f"{name}.bddl",
            max_steps=max_steps,
            init_states=root / "init_files" / suite / f"{name}.pruned_init",
            stock=True,
        )
        for suite, max_steps in SUITES.items()
        for index, name in enumerate(names[suite])
    ]


def _named_suite(
    suite: str,
    indices: Sequence[int] | None,
    folder: Path | None,
    files: Files,
    published_prompts: bool,
) -> list[Task]:
    stock = [task for task in stock_tasks() if task.suite == STOCK_SUITE.get(suite, suite)]
    if suite in libero_plus.STOCK_SUITE:
        chosen = _chosen(suite, len(files.names(stock[0].suite)), indices)
        return [plus_task(files, suite, index, stock, published_prompts) for index in chosen]
    tasks = [stock[index] for index in _chosen(suite, len(stock), indices)]
    if suite in libero_pro.STOCK_SUITE:
        return [libero_pro.pro_task(suite, task, folder, published_prompts) for task in tasks]
    return tasks


def _sources(suite: str) -> Sequence[str | Path]:
    spelling = suite.strip().lower().replace("-", "_").replace("_long_", "_10_")
    for benchmark in libero_pro, libero_plus:
        if spelling == benchmark.NAME:
            return list(benchmark.STOCK_SUITE)
    return [spelling if spelling in STOCK_SUITE else _source(suite)]


def _source(suite: str) -> str | Path:
    """A stock suite's name, or the full path of a folder or a file."""
    path = Path(suite).expanduser() if suite.startswith("~/") else Path(suite)
    if suite in SUITES:
        return suite
    if suite and bddl_files(path):
        return path.resolve()
    if path.suffix.lower() == ".bddl" and not path.is_dir():
        return path.parent.resolve() / path.name
    if path.name != suite and not path.is_dir():
        raise AffordwireError(f"{suite} is neither a folder nor a .bddl file.")
    try:
        return check_suite(suite)
    except AffordwireError:
        if suite and path.is_dir():
            raise no_tasks_in(path) from None
        raise


def _chosen(suite: str, count: int, indices: Sequence[int] | None) -> list[int]:
    for index in indices or ():
        if not 0 <= index < count:
            raise AffordwireError(f"{suite} has tasks 0 to {count - 1}, not {index}.")
    return list(dict.fromkeys(indices or range(count)))


def _check(task: Task) -> None:
    """Refuse a faulty file before any work starts. This imports LIBERO."""
    problem = read_problem(task.bddl)
    from affordwire.sim.build import check_vocabulary

    check_vocabulary(task, problem)
