"""The command line. A command's module is imported only when it runs, which keeps help quick."""

import argparse
import sys
from importlib import import_module

from affordwire.errors import REINSTALL, AffordwireError

COMMANDS = {
    "quickstart": "go from nothing to an evaluated policy and its report",
    "download": "fetch the official demonstrations, LIBERO-PRO or LIBERO-plus",
    "demos": "record scripted demonstrations",
    "label": "find the contact targets in demonstrations",
    "prepare": "render demonstrations into a training dataset",
    "export": "write a prepared dataset in LeRobot's format",
    "pretrain": "ground a nano backbone in posed scenes, without demonstrations",
    "train": "train a policy, or resume its training",
    "eval": "evaluate a checkpoint or a policy server in closed loop",
    "robustness": "evaluate a policy under each variation, at several levels",
    "compare": "test the differences between evaluations of the same episodes",
    "play": "film one episode of an instruction, with the policy's heatmaps",
    "film": "film recorded episodes from their actions",
    "rebuild": "make nano-libero again from nothing",
    "study": "train and evaluate the paper's grid of variants",
    "report": "write the page for a study, an evaluation or a robustness profile",
    "serve": "answer openpi's and StarVLA's clients",
    "doctor": "check rendering, assets, versions and devices",
}
SIMULATOR_MODULES = {"h5py", "libero", "mujoco", "numba", "robosuite"}


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        prog="affordwire", description="Contact labels, affordance policies and LIBERO evaluation."
    )
    parser.add_argument("--version", "-V", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    if arguments[:1] in (["--version"], ["-V"]):
        from importlib.metadata import version

        print(f"affordwire {version('affordwire')}")
        sys.exit(0)
    command = parser.parse_args(arguments[:1]).command
    try:
        from affordwire.cli.arguments import expand_home

        import_module(f"{__name__}.{command}").main(list(map(expand_home, arguments[1:])))
    except (AffordwireError, OSError) as error:
        sys.exit(f"affordwire {command}: {error}")
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in SIMULATOR_MODULES:
            raise
        sys.exit(
            f"affordwire {command}: this needs the simulator, and {error.name} is not installed. "
            f"Run {REINSTALL}."
        )
    except KeyboardInterrupt:
        print(f"affordwire {command}: interrupted; finished work is kept.", file=sys.stderr)
        sys.exit(130)
