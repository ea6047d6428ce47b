import pytest

import affordwire
from tests.stand_ins import untrained_checkpoint


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """Of a policy that needs no state, so that both dialects can use it."""
    return untrained_checkpoint(tmp_path_factory.mktemp("checkpoint"), state="none")


@pytest.fixture(scope="session")
def policy(checkpoint):
    return affordwire.load(checkpoint)
