import pytest

from affordwire.evaluation import pool
from tests.stand_ins import line_simulator


@pytest.fixture
def line_world(monkeypatch):
    monkeypatch.setattr(pool, "_simulator", line_simulator)
