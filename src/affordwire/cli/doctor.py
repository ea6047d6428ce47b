"""`affordwire doctor`."""

import sys

from affordwire.cli.arguments import parse_arguments


def doctor() -> None:
    """Check devices, versions, assets, rendering and physics, and say how to mend each fault."""
    from affordwire.doctor import examine

    healthy = True
    for finding in examine():
        print(
            f"{'ok' if finding.healthy else 'FAULT':6}{finding.name}: {finding.detail}", flush=True
        )
        healthy &= finding.healthy
    sys.exit(0 if healthy else 1)


def main(arguments: list[str]) -> None:
    parse_arguments(doctor, arguments, "affordwire doctor")
