"""`affordwire quickstart`."""

import tyro

from affordwire.quickstart import Quickstart, quickstart


def main(arguments: list[str]) -> None:
    settings = tyro.cli(Quickstart, args=arguments, prog="affordwire quickstart")
    print(f"Open {quickstart(settings)} for the success rates and the heatmap videos.")
