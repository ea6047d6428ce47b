"""Add the affordance head and its bridge to a policy that knows nothing of affordwire.

    affordwire label DEMOS --out labels.parquet
    python examples/own_policy.py labels.parquet

The demos must hold their images, as the official ones do.
"""

import sys
import zlib

import h5py
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from affordwire.data.label_table import read_labels
from affordwire.errors import AffordwireError
from affordwire.model.wiring import AffordanceWiring

CAMERAS = ("obs/agentview_rgb", "obs/eye_in_hand_rgb")
SIDE = 128


class StockPolicy(nn.Module):
    """Stands for yours: a transformer over two 128 px views and some words, cloning actions."""

    def __init__(self, width=64, grid=8):
        super().__init__()
        self.patches = nn.Conv2d(3, width, SIDE // grid, stride=SIDE // grid)
        self.places = nn.Parameter(0.2 * torch.randn(2 * grid**2, width))
        self.words = nn.Embedding(1024, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 2, width, dropout=0, batch_first=True)
            for _ in range(4)
        )
        self.action = nn.Linear(width, 7)

    def encode(self, images, words):
        cells = self.patches(images.flatten(0, 1).permute(0, 3, 1, 2) / 127.5 - 1)
        cells = cells.permute(0, 2, 3, 1).reshape(len(images), *self.places.shape)
        hidden = [torch.cat([cells + self.places, self.words(words)], dim=1)]
        for layer in self.layers:
            hidden.append(layer(hidden[-1]))
        return hidden[1:]

    def decode(self, tokens):
        return self.action(tokens.mean(1))


class WiredPolicy(nn.Module):
    """All that the recipe adds."""

    def __init__(self, policy):
        super().__init__()
        self.policy = policy
        self.wiring = AffordanceWiring(hidden_width=64, token_width=64, head_width=32, upsample=2)
        self.register_buffer("positions", torch.arange(2 * 8 * 8).view(2, 8, 8))

    def forward(self, images, words, targets=None):
        hidden = self.policy.encode(images, words)
        instruction = self.policy.words(words).mean(1)
        wired = self.wiring(
            hidden, self.positions, instruction, hidden[-1:], targets, heatmaps=True
        )
        return self.policy.decode(wired.tokens[0]), wired


def require_images(labels):
    for row in labels.group_by(["source", "demo"]).aggregate([]).to_pylist():
        with h5py.File(row["source"]) as file:
            demo = file["data"][row["demo"]]
            shapes = {demo[camera].shape[1:] if camera in demo else None for camera in CAMERAS}
        if shapes != {(SIDE, SIDE, 3)}:
            sys.exit(
                f"{row['source']} holds no {SIDE} px images of both cameras for {row['demo']}. "
                "This example reads stored images, which the files of `affordwire download` have "
                "and those of `affordwire demos` do not."
            )


def read_batch(labels, rows):
    """Images, words, actions and targets for rows of the label table."""
    batch = []
    for row in labels.take(rows).to_pylist():
        with h5py.File(row["source"]) as file:
            demo, frame = file["data"][row["demo"]], row["frame"]
            # A stored image follows its action, and is rotated by 180 degrees from the labels.
            images = np.stack([demo[camera][frame - 1] for camera in CAMERAS])[:, ::-1, ::-1]
            action = demo["actions"][frame].clip(-1, 1)  # As the controller executed it.
        words = [zlib.crc32(word.encode()) % 1024 for word in row["task"].split("_")]
        targets = [[row[f"{view}_u"], row[f"{view}_v"]] for view in ("agentview", "wrist")]
        batch.append((images, np.resize(words, 16), np.float32(action), np.float32(targets)))
    return [torch.from_numpy(np.stack(column)) for column in zip(*batch, strict=True)]


def train(path, steps=300, batch_size=16, affordance_weight=1.0):
    labels = read_labels(path, filters=[("frame", ">", 0), ("noop", "==", False)])
    require_images(labels)
    model = WiredPolicy(StockPolicy())
    head = list(model.wiring.head.parameters())
    rest = [*model.policy.parameters(), *model.wiring.bridge.parameters()]
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for step in range(steps):
        rows = torch.randint(len(labels), (batch_size,)).numpy()
        images, words, actions, targets = read_batch(labels, rows)
        predicted, wired = model(images, words, targets)
        action_loss = F.mse_loss(predicted, actions)
        optimizer.zero_grad()
        (action_loss + affordance_weight * wired.loss).backward()
        # Under one shared norm, the affordance loss would rescale the backbone's update.
        nn.utils.clip_grad_norm_(head, 1.0)
        nn.utils.clip_grad_norm_(rest, 1.0)
        optimizer.step()
        if step % 20 == 0:
            print(f"step {step}: action {action_loss:.4f}, affordance {wired.loss:.4f}")
    return model, labels


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        train(sys.argv[1])
    except AffordwireError as error:
        sys.exit(str(error))
