import torch

from affordwire.model.network import Inputs, Supervision

INSTRUCTIONS = ["pick up the bowl", "place the black bowl on the plate next to the cookie box"]


def random_batch(network, instructions=INSTRUCTIONS, draws=2):
    random, n = torch.Generator().manual_seed(1), len(instructions)
    side, chunk = network.config.image_size, network.config.chunk
    inputs = Inputs(
        torch.randint(256, (n, 2, side, side, 3), generator=random, dtype=torch.uint8),
        network.backbone.prompts(instructions),
        torch.randn(n, 8, generator=random),
        torch.rand(n, 2, generator=random),
    )
    return inputs, Supervision(
        torch.rand(n, chunk, 7, generator=random),
        torch.rand(n, 2, 2, generator=random),
        torch.randn(n, draws, chunk, 7, generator=random),
        torch.rand(n, draws, generator=random),
    )
