import pytest
import torch

from benchmarks.policy.folders import shape_2b
from benchmarks.policy.setup import paper_pair


@pytest.fixture(autouse=True)
def gpu():
    if not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    yield torch.device("cuda", torch.cuda.current_device())
    torch.compiler.reset()
    torch.cuda.empty_cache()


@pytest.fixture
def paper(tmp_path):
    """The `paper` network on the CPU, at its full width but with two layers and few words."""
    shape = shape_2b(layers=2)
    shape["text_config"]["vocab_size"] = 512
    return paper_pair(tmp_path / "qwen", shape)[0]
