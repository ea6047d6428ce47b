"""affordwire serve"""

from dataclasses import dataclass

import tyro

from affordwire.serving.settings import ServeSettings


@dataclass(frozen=True)
class Options:
    """Answer openpi's and StarVLA's LIBERO clients on one port."""

    run: tyro.conf.Positional[str]
    """A checkpoint's folder or Hub id."""
    settings: ServeSettings


def main(arguments: list[str]) -> None:
    options = tyro.cli(
        Options, args=arguments, prog="affordwire serve", config=(tyro.conf.OmitArgPrefixes,)
    )
    from affordwire.serving.server import serve

    serve(options.run, options.settings)
