"""affordwire serve"""

from dataclasses import dataclass

import tyro

from affordwire.cli.arguments import parse_arguments
from affordwire.serving.settings import ServeSettings


@dataclass(frozen=True)
class Options:
    """Answer openpi's and StarVLA's LIBERO clients on one port."""

    run: tyro.conf.Positional[str]
    """nano-libero, or a checkpoint's folder or Hub id."""
    settings: ServeSettings


def main(arguments: list[str]) -> None:
    options = parse_arguments(Options, arguments, "affordwire serve")
    from affordwire.serving.server import serve

    serve(options.run, options.settings)
