"""openpi's published client, in an environment of its own because it pins NumPy below 2."""

import json
import subprocess
import sys

import numpy as np
import pytest

from affordwire.interface import Observation
from affordwire.serving.client import RemotePolicy
from affordwire.serving.wire import API_KEY_VARIABLE
from tests.stand_ins import line_images, served

SCRIPT = """
import json, sys
import numpy as np
from openpi_client import image_tools
from openpi_client.websocket_client_policy import WebsocketClientPolicy

client = WebsocketClientPolicy("127.0.0.1", int(sys.argv[1]), api_key="sesame")
first, second = (image_tools.resize_with_pad(view, 224, 224) for view in np.load(sys.argv[2]))
request = {
    "observation/image": first,
    "observation/wrist_image": second,
    "observation/state": np.zeros(8),
    "prompt": "turn on the stove",
}
try:
    client.infer({"prompt": "turn on the stove"})
except RuntimeError as error:
    refusal = str(error)
print(json.dumps([client.infer(request)["actions"].tolist(), refusal]))
"""


@pytest.mark.slow
def test_openpis_client_gets_what_our_own_gets(tmp_path, policy, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    python = tmp_path / "venv/bin/python"
    packages = ["openpi-client==0.1.2", "typing-extensions"]  # It imports the second undeclared.
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-compile", *packages], check=True)
    views = line_images(0, 256)
    np.save(tmp_path / "views.npy", views)
    monkeypatch.setenv(API_KEY_VARIABLE, "sesame")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(policy, "_noise", lambda _: np.ones((8, 7), np.float32))
    with served(policy) as url:
        command = [python, "-c", SCRIPT, url.rpartition(":")[2], tmp_path / "views.npy"]
        actions, refusal = json.loads(subprocess.check_output(command, timeout=60))
        remote = RemotePolicy(url, "sesame")
        remote.sent_size = 224
        remote.start_episode("e")
        (ours,) = remote.act_batch(
            [Observation(views, "turn on the stove", np.zeros(8), episode="e")]
        )
        remote.end_episode("e")
    assert np.array_equal(actions, ours.actions)
    assert ours.actions.std() > 0.01
    assert "lacks observation/image" in refusal
