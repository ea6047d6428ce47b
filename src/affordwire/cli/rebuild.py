"""`affordwire rebuild`."""

from affordwire.cli.arguments import parse_arguments
from affordwire.rebuild.recipe import Rebuild


def main(arguments: list[str]) -> None:
    settings = parse_arguments(Rebuild, arguments, "affordwire rebuild")
    from affordwire.rebuild.run import rebuild

    print(f"The policy is {rebuild(settings)}")
