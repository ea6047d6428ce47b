import asyncio
import json
import signal
import subprocess
import sys
import threading
import tracemalloc
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from affordwire.cli import main
from affordwire.conventions import Rendering
from affordwire.errors import AffordwireError
from affordwire.interface import Observation, Policy, Prediction
from affordwire.serving import server
from affordwire.serving.batcher import Batcher
from affordwire.serving.client import RemotePolicy
from affordwire.serving.wire import API_KEY_VARIABLE, MAX_MESSAGE_BYTES, pack, unpack
from tests.stand_ins import Counter, line_images, served

VIEWS = line_images(0, 224)
OPENPI = {
    "observation/image": VIEWS[0],
    "observation/wrist_image": VIEWS[1],
    "observation/state": np.arange(8.0),
    "prompt": "turn on the stove",
}
EXAMPLE = {"image": list(VIEWS), "lang": "turn on the stove"}


class Echo(Policy):
    """Answers with what it was given: a pixel of each view, the prompt's length and the state."""

    fingerprint, chunk, rendering = "echo", 8, Rendering()
    needs_state, needs_oracle, has_head = False, False, True

    def __init__(self, **attributes):
        vars(self).update(attributes)

    def act_batch(self, observations, heatmaps=False):
        return [self._act(observation, heatmaps) for observation in observations]

    def _act(self, seen, heatmaps):
        if seen.instruction == "crash":
            raise RuntimeError("/a/private/path")
        actions = np.full((8, 7), np.nan if seen.instruction == "nan" else 0, np.float32)
        actions[:, :3] = *seen.images[:, 0, -1, 0], len(seen.instruction)
        actions[:, 3] = 0 if seen.state is None else seen.state[-1]
        actions[:, 6] = [-1, 1, -0.1, 0.1] * 2
        return Prediction(actions, np.float32(seen.images[:, :4, :4, 0]) if heatmaps else None)


@contextmanager
def client(url, **options):
    """A function from a request to its reply, which is text or a map."""
    with connect(url, proxy=None, compression=None, **options) as connection:

        def ask(request):
            connection.send(pack(request) if isinstance(request, dict) else request)
            reply = connection.recv(20)
            return reply if isinstance(reply, str) else unpack(reply)

        ask.metadata, ask.connection = unpack(connection.recv(20)), connection
        yield ask


def health(url):
    connection = HTTPConnection(url.removeprefix("ws://"))
    connection.request("GET", "/healthz")
    response = connection.getresponse()
    return response.status, response.read()


@pytest.fixture(scope="module")
def url():
    with served(Echo(needs_state=True)) as url:
        yield url


def test_both_dialects_share_a_port_and_each_has_its_own_gripper(url):
    echoed = [*VIEWS[:, 0, -1, 0], 17, 7]
    example = EXAMPLE | {"state": np.arange(8.0)[None]}
    with client(url) as ask:
        assert ask.metadata["action_chunk_size"] == 8
        reply = ask(OPENPI)
        assert reply.keys() == {"actions", "server_timing"}
        assert reply["actions"][0, :4].tolist() == echoed
        assert reply["actions"][:4, 6] == pytest.approx([-1, 1, -0.1, 0.1])

        reply = ask({"examples": [example, example | {"lang": "go"}], "do_sample": False})
        actions = reply["data"]["actions"]
        assert (reply["ok"], actions.shape) == (True, (2, 8, 7))
        assert (actions[0, 0, :4].tolist(), actions[1, 0, 2]) == (echoed, 2)
        assert actions[0, :4, 6] == pytest.approx([1, 0, 0.55, 0.45])

        reply = ask({"type": "infer", "request_id": "7", "payload": {"examples": [example]}})
        assert (reply["request_id"], reply["data"]["actions"].shape) == ("7", (1, 8, 7))
        assert ask({"type": "ping"})["type"] == "ping"

        maps = VIEWS[:, :4, :4, 0]
        assert np.array_equal(ask(OPENPI | {"heatmaps": True})["heatmaps"], maps)
        reply = ask({"examples": [example], "heatmaps": True})
        assert np.array_equal(reply["data"]["heatmaps"], maps[None])
    assert health(url) == (200, b"OK\n")


def raw_array(**changes):
    array = {"data": bytes(12), "dtype": "|u1", "shape": [2, 2, 3], "__ndarray__": True} | changes
    return OPENPI | {"observation/image": {key.encode(): value for key, value in array.items()}}


BAD = [
    (json.dumps({"prompt": "go"}), "binary msgpack"),
    (pack(OPENPI)[:-9], "not openpi's msgpack"),
    (msgpack.packb([1]), "a map, not a list"),
    ({"prompt": "go"}, "lacks observation/image, observation/wrist_image, observation/state"),
    (OPENPI | {"observation/image": VIEWS[0] / 255}, "float64 of shape"),
    (OPENPI | {"observation/image": VIEWS[0].transpose(2, 0, 1)}, "(3, 224, 224)"),
    (OPENPI | {"observation/wrist_image": VIEWS[0, :96, :96]}, "of one shape"),
    (OPENPI | {"observation/image": VIEWS[0].tolist()}, "send images as NumPy arrays"),
    (OPENPI | {"observation/state": np.zeros(7)}, "8 finite numbers"),
    (OPENPI | {"observation/state": [float("nan")] * 8}, "8 finite numbers"),
    (OPENPI | {"prompt": "go " * 400}, "1 to 1000 characters"),
    (OPENPI | {"prompt": None}, "must be text"),
    (OPENPI | {"heatmaps": "no"}, "true or false"),
    (raw_array(dtype="|O"), "hold numbers"),
    (raw_array(shape=[10**6] * 3), "not openpi's msgpack"),
    (OPENPI | {"prompt": "nan"}, "hold NaN"),
    (OPENPI | {"prompt": "crash"}, "RuntimeError; see the server's log"),
    ({"examples": [EXAMPLE]}, "StarVLA's LIBERO client sends none"),
    ({"examples": [{"state": [0] * 8, "image": [VIEWS[0]]}]}, "two arrays"),
    ({"examples": [{}] * 65}, "1 to 64"),
    ({"type": "reset"}, "Send infer or ping"),
    ({"payload": 3}, "not a map"),
]


@pytest.mark.parametrize("bad, cause", BAD, ids=[cause for _, cause in BAD])
def test_a_bad_request_gets_its_cause_and_the_connection_carries_on(url, bad, cause):
    with client(url) as ask:
        reply = ask(bad)
        if isinstance(bad, dict) and "prompt" not in bad:
            assert (reply["ok"], reply["status"]) == (False, "error")
            reply = reply["error"]["message"]
        assert cause in reply
        assert "\n" not in reply and "private" not in reply
        assert "actions" in ask(OPENPI)


KEYS = [*OPENPI, *EXAMPLE, "examples", "payload", "type", "state", "heatmaps", "request_id"]
KEYS += [b"__ndarray__", b"__npgeneric__", b"data", b"dtype", b"shape"]
LEAVES = [None, True, -1, 2, np.inf, "", "go", b"", np.zeros(()), np.zeros(8), VIEWS[0, :2, :2]]
VALUES = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=6,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.sampled_from([OPENPI, {"examples": [EXAMPLE | {"state": [0] * 8}]}]),
    st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=2),
)
def test_no_request_is_a_surprise_to_the_server(url, good, changes):
    with client(url) as ask:
        assert "server's log" not in str(ask(good | changes))


def test_an_oversized_request_closes_only_its_own_connection(url):
    with client(url) as ask, client(url) as other:
        with pytest.raises(ConnectionClosedError, match=f"exceeds limit of {MAX_MESSAGE_BYTES}"):
            ask(bytes(MAX_MESSAGE_BYTES + 1))
        other.connection.send(pack(OPENPI))  # And it leaves without its reply.
    with client(url) as ask:
        assert "actions" in ask(OPENPI)


def test_waiting_requests_are_batched_and_a_fault_fails_only_its_own():
    sizes, begun, go = [], threading.Event(), threading.Event()

    class Slow(Echo):
        def act_batch(self, observations, heatmaps):
            sizes.append(len(observations))
            begun.set()
            go.wait()
            return super().act_batch(observations, heatmaps)

    async def run():
        batcher, seen = Batcher(Slow(), 3), Observation(VIEWS, "x")
        answers = [batcher.submit(seen, False)]
        begun.wait()
        for text in "xx", "xxx", "xxxx", "crash", "xxxxx":
            answers.append(batcher.submit(replace(seen, instruction=text), False))
        go.set()
        batcher.close()
        return await asyncio.gather(*answers, return_exceptions=True)

    answers = asyncio.run(run())
    assert isinstance(answers.pop(4), RuntimeError)
    assert [answer.actions[0, 2] for answer in answers] == [1, 2, 3, 4, 5]
    assert sizes == [1, 3, 2, 1, 1]


def test_a_key_is_checked_on_every_connection_but_not_on_the_health_route(monkeypatch):
    monkeypatch.setenv(API_KEY_VARIABLE, "open sesame\n")
    with served(Echo()) as url:
        assert health(url)[0] == 200
        with client(url, additional_headers={"Authorization": "Api-Key open sesame"}) as ask:
            assert "actions" in ask(OPENPI)
        assert RemotePolicy(url, "open sesame").fingerprint == "echo"
        for key in None, "open sesam":
            with pytest.raises(AffordwireError, match=r"HTTP 401.*--api-key-env"):
                RemotePolicy(url, key)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_listening_beyond_loopback_needs_a_key(monkeypatch, tmp_path, host):
    monkeypatch.delenv(API_KEY_VARIABLE, raising=False)
    with pytest.raises(SystemExit, match="needs a key"):
        main(["serve", str(tmp_path), "--host", host])  # No checkpoint, so it could never listen.


def test_web_pages_and_clients_past_the_limit_are_turned_away(monkeypatch):
    monkeypatch.setattr(server, "MAX_CLIENTS", 2)
    with served(Echo()) as url, ExitStack() as stack:
        with pytest.raises(InvalidStatus, match="403"):
            stack.enter_context(client(url, origin="http://localhost"))
        stack.enter_context(client(url))
        stack.enter_context(client(url))
        with pytest.raises(InvalidStatus, match="503"):
            stack.enter_context(client(url))


def test_what_a_policy_cannot_do_is_said():
    with pytest.raises(AffordwireError, match="cannot be served"), served(Echo(needs_oracle=True)):
        pass
    with served(Echo(has_head=False)) as url, client(url) as ask:
        assert "no affordance head" in ask(OPENPI | {"heatmaps": True})


def test_a_served_checkpoint_computes_what_it_does_in_process(policy, monkeypatch):
    monkeypatch.setattr("affordwire.model.collate._noise", lambda *_: np.ones((8, 7), np.float32))
    local = policy.act(VIEWS, OPENPI["prompt"])
    with served(policy) as url, client(url) as ask:
        reply = ask(OPENPI | {"heatmaps": True})
    np.testing.assert_allclose(reply["actions"], local.actions, atol=1e-5)
    np.testing.assert_allclose(reply["heatmaps"], local.heatmaps, atol=1e-5)


def test_the_command_serves_on_loopback_without_the_simulator_until_it_is_stopped(checkpoint):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['mujoco', 'libero', 'robosuite', 'h5py']));"
        "from affordwire.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "serve", checkpoint, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            url = process.stdout.readline().split()[-1].decode()
            assert url.startswith("ws://127.0.0.1:")
            with client(url) as ask:
                assert ask({"examples": [EXAMPLE]})["data"]["actions"].shape == (1, 8, 7)
                assert "binary" in ask("hello")
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.communicate(timeout=20)[1], process.returncode) == (b"", 0)


def test_a_message_of_too_many_entries_is_refused_before_they_are_built():
    nested = b"".join([b"\xdc\x27\x10", b"\x80" * 9_999] * 1_000)  # Each list ends in the next.
    for frame in nested, msgpack.packb({"a": [[0] * 10_000] * 1_000}):
        tracemalloc.start()
        with pytest.raises(AffordwireError, match="over 10000 items"):
            unpack(frame)
        assert tracemalloc.get_traced_memory()[1] < 3 * len(frame)
        tracemalloc.stop()


def test_a_served_policys_memory_stays_within_each_clients_episode():
    def chunks_so_far(ask, episode, step):
        return round(40 * ask(OPENPI | {"episode": episode, "step": step})["actions"][0, 0])

    with served(policy := Counter()) as url, client(url) as one, client(url) as other:
        assert one.metadata["episodes"] and "has memory" in one(OPENPI)
        turns = [
            (one, "a", 0),
            (other, "a", 0),
            (one, "a", 8),
            (one, "b", 16),
            (other, "a", 8),
            (other, "a", 0),
        ]
        assert [chunks_so_far(*turn) for turn in turns] == [1, 1, 2, 1, 2, 1]
    assert (policy.started, policy.seen) == (4, {})


def test_a_users_policy_may_hold_numpys_numbers_and_answer_with_tensors():
    import torch

    class Tensors(Echo):
        def _act(self, seen, heatmaps):
            maps = object() if seen.instruction == "unsendable" else torch.ones(2, 4, 4)
            return Prediction(torch.zeros(8, 7), maps)

    with served(Tensors(chunk=np.int64(8), fingerprint=Path("v3"))) as url, client(url) as ask:
        assert (ask.metadata["action_chunk_size"], ask.metadata["fingerprint"]) == (8, "v3")
        assert "TypeError" in ask(OPENPI | {"heatmaps": True, "prompt": "unsendable"})
        assert ask(OPENPI | {"heatmaps": True})["heatmaps"].sum() == 32
