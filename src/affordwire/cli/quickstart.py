"""`affordwire quickstart`."""

from affordwire.cli.arguments import parse_arguments
from affordwire.quickstart import Quickstart, quickstart


def main(arguments: list[str]) -> None:
    settings = parse_arguments(Quickstart, arguments, "affordwire quickstart")
    print(f"Open {quickstart(settings)} for the success rates and the heatmap videos.")
