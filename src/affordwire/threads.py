"""How many CPU threads a policy computes on while simulators or clients share the machine."""

from collections.abc import Iterator
from contextlib import contextmanager

from affordwire.interface import Policy

SMALL_POLICY = 20_000_000


@contextmanager
def fitting_threads(policy: Policy) -> Iterator[None]:
    """Keep a small policy on one thread: more would gain nothing, and spin on others' cores."""
    if policy.parameter_count is None or policy.parameter_count > SMALL_POLICY:
        yield
        return
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
