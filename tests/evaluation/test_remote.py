"""Evaluating a server that is not ours."""

import itertools
import threading
import time
from contextlib import contextmanager
from dataclasses import replace

import msgpack
import numpy as np
import pytest
from PIL import Image
from websockets.sync.server import serve

from affordwire.conventions import Rendering
from affordwire.errors import AffordwireError
from affordwire.evaluation.records import read_outcomes
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.serving.wire import API_KEY_VARIABLE, pack, unpack
from tests.stand_ins import Wanderer, line_images, served

pytestmark = pytest.mark.usefixtures("line_world")

SETTINGS = EvalSettings(("libero_goal",), (7,), trials=3, workers=1)
# Five rows move the hand by 1.25 and the others move it back, so only --execute 5 arrives at 13.
CHUNK = pack({"actions": np.repeat([[0.25], [-0.25]], 5, axis=0) * np.ones(7)})


@contextmanager
def foreign_server(answer, metadata=dict, connections=None):
    """`answer` gets each request as plain msgpack, and returns a frame, or None to hang up."""

    def converse(connection):
        if connections is not None:
            connections.append(connection)
        connection.send(msgpack.packb(metadata()))
        for frame in connection:
            if (reply := answer(msgpack.unpackb(frame))) is None:
                return
            connection.send(reply)

    with serve(converse, "127.0.0.1", 0, max_size=None) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}"


def test_a_server_gets_what_openpis_client_sends(tmp_path):
    requests = []
    with foreign_server(lambda request: requests.append(request) or CHUNK) as url:
        protocol = evaluate(url, tmp_path, SETTINGS)["protocol"]
    views = [
        Image.fromarray(view).resize((224, 224), Image.Resampling.BILINEAR).tobytes()
        for view in line_images(0, 256)
    ]
    image = {b"__ndarray__": True, b"dtype": "|u1", b"shape": [224, 224, 3]}
    assert requests[0] == {
        "observation/image": image | {b"data": views[0]},
        "observation/wrist_image": image | {b"data": views[1]},
        "observation/state": image | {b"data": bytes(64), b"dtype": "<f8", b"shape": [8]},
        "prompt": "turn on the stove",
    }
    assert [(one.success, one.steps) for one in read_outcomes(tmp_path)] == [(True, 13)] * 3
    assert (protocol["execute"], protocol["sent_size"], len(requests)) == (5, 224, 9)


def test_execute_and_size_change_what_is_run_and_sent(tmp_path):
    shapes = []
    settings = replace(SETTINGS, execute=10, size=64, max_steps=20)
    with foreign_server(lambda r: shapes.append(r["observation/image"][b"shape"]) or CHUNK) as url:
        assert evaluate(url, tmp_path, settings)["success_rate"] == 0
    assert shapes == [[64, 64, 3]] * 6


@pytest.mark.parametrize(
    "fault, cause",
    [
        (None, "server at ws://127.0.0.1:.* failed"),
        ("Traceback ...\nValueError: out of memory", "out of memory"),
        (pack({"ok": False}), "no `actions`"),
        (pack({"actions": np.zeros((10, 32))}), r"shape \(10, 32\)"),
        (pack({"actions": np.full((10, 7), np.nan)}), "NaN"),
    ],
    ids=["dies", "raises", "other-dialect", "padded-actions", "nan"],
)
def test_a_failing_server_stops_the_run_and_is_no_failed_trial(tmp_path, fault, cause):
    replies = iter([CHUNK] * 4 + [fault])
    with foreign_server(lambda _: next(replies, CHUNK)) as url:
        with pytest.raises(AffordwireError, match=cause):
            evaluate(url, tmp_path, SETTINGS)
        assert [one.success for one in read_outcomes(tmp_path)] == [True]
        assert evaluate(url, tmp_path, replace(SETTINGS, resume=True))["successes"] == 3


def test_a_checkpoints_flags_and_a_password_are_refused(tmp_path):
    with foreign_server(lambda _: CHUNK) as url:
        with pytest.raises(AffordwireError, match="not to a server"):
            evaluate(url, tmp_path, replace(SETTINGS, zero_bridge=True))
        with pytest.raises(AffordwireError, match="no password"):
            evaluate(url.replace("//", "//me:secret@"), tmp_path, SETTINGS)


def test_a_server_without_a_fingerprint_never_gets_an_earlier_score_by_default(tmp_path):
    with foreign_server(lambda _: CHUNK) as url:
        evaluate(url, tmp_path, SETTINGS)
        with pytest.raises(AffordwireError, match=r"no fingerprint.*--resume"):
            evaluate(url, tmp_path, SETTINGS)
    with foreign_server(lambda _: CHUNK) as moved:
        assert evaluate(moved, tmp_path, replace(SETTINGS, resume=True, trials=4))["episodes"] == 4


def test_a_server_is_known_by_its_fingerprint_alone(tmp_path):
    clock, weights = itertools.count(), ["a"]

    def metadata():
        return {"fingerprint": weights[-1], "started": next(clock)}

    with foreign_server(lambda _: CHUNK, metadata) as url:
        evaluate(url, tmp_path, SETTINGS)
    with foreign_server(lambda _: weights.append("b") or CHUNK, metadata) as url:
        with pytest.raises(AffordwireError, match="changed its weights"):
            evaluate(url, tmp_path, replace(SETTINGS, trials=5))
        with pytest.raises(AffordwireError, match="fingerprint was 'a', now 'b'"):
            evaluate(url, tmp_path, replace(SETTINGS, trials=5, resume=True))
    assert len(read_outcomes(tmp_path)) == 4


def test_a_key_goes_out_only_when_the_command_names_it(tmp_path, monkeypatch):
    monkeypatch.setenv(API_KEY_VARIABLE, "mine")
    monkeypatch.setenv("THEIR_KEY", "theirs")
    for variable, expected in (None, None), ("THEIR_KEY", "Api-Key theirs"):
        connections = []
        with foreign_server(lambda _: CHUNK, connections=connections) as url:
            evaluate(url, tmp_path / str(variable), replace(SETTINGS, api_key_env=variable))
        assert {one.request.headers.get("Authorization") for one in connections} == {expected}
    assert not any(b"theirs" in path.read_bytes() for path in tmp_path.rglob("*.json*"))


def test_each_episode_has_its_own_connection_and_closes_it_also_when_the_run_stops(tmp_path):
    connections, count = [], itertools.count()
    both_asking = threading.Barrier(2, timeout=60)

    def answer(_):
        """The run stops while the other worker awaits an answer, and not in its handshake."""
        if (number := next(count)) in (10, 11):
            both_asking.wait()
        if number == 11:
            time.sleep(1)
        return "out of memory" if number == 10 else CHUNK

    with (
        foreign_server(answer, connections=connections) as url,
        pytest.raises(AffordwireError, match="out of memory"),
    ):
        evaluate(url, tmp_path, replace(SETTINGS, trials=20, workers=2))
    assert len(connections) > 1 + len(read_outcomes(tmp_path)) > 2
    assert {one.protocol.close_rcvd is not None for one in connections} == {True}


def test_starvlas_server_gets_what_its_own_client_sends(tmp_path):
    metadata = {
        "env": "starvla_policy_server",
        "action_chunk_size": 8,
        "available_unnorm_keys": ["franka"],
    }
    actions, requests = np.full((1, 8, 7), 0.25, np.float32), []
    actions[0, :4, 6] = 0, 0.5, 0.6, 1
    reply = pack({"status": "ok", "ok": True, "data": {"actions": actions}})
    with foreign_server(lambda r: requests.append(r) or reply, lambda: metadata) as url:
        protocol = evaluate(url, tmp_path, SETTINGS)["protocol"]
    (example,) = requests[0].pop("examples")
    assert requests[0] == {
        "unnorm_key": None,
        "do_sample": False,
        "use_ddim": True,
        "num_ddim_steps": 10,
    }
    assert [view[b"shape"] for view in example.pop("image")] == [[224, 224, 3]] * 2
    assert example == {"lang": "turn on the stove"}
    assert (protocol["execute"], len(requests)) == (8, 6)
    executed = np.load(read_outcomes(tmp_path)[0].actions(tmp_path))["actions"]
    assert executed[:4, 6].tolist() == [1, 1, -1, -1]


def test_a_starvla_checkpoint_of_several_datasets_is_told_which_to_use(tmp_path):
    metadata = {"available_unnorm_keys": ["bridge", "franka"], "default_unnorm_key": None}
    reply, keys = pack({"ok": True, "data": {"actions": np.ones((1, 8, 7))}}), set()
    with foreign_server(lambda r: keys.add(r["unnorm_key"]) or reply, lambda: metadata) as url:
        for wrong in None, "frnaka":
            with pytest.raises(AffordwireError, match=r"'bridge', 'franka'.*--unnorm-key"):
                evaluate(url, tmp_path, replace(SETTINGS, unnorm_key=wrong))
        evaluate(url, tmp_path, replace(SETTINGS, unnorm_key="franka"))
        with pytest.raises(AffordwireError, match="unnorm_key was 'franka', now 'bridge'"):
            evaluate(url, tmp_path, replace(SETTINGS, unnorm_key="bridge", resume=True))
    assert keys == {"franka"}


def test_starvlas_server_for_openpis_models_wraps_its_replies(tmp_path):
    replies = [pack({"ok": False, "error": {"message": "out of memory"}})]
    wrapped = pack({"ok": True, "data": unpack(CHUNK)})
    with foreign_server(lambda _: replies.pop() if replies else wrapped) as url:
        with pytest.raises(AffordwireError, match=r"reported an error.*out of memory"):
            evaluate(url, tmp_path, SETTINGS)
        evaluate(url, tmp_path, SETTINGS)
    assert [(one.success, one.steps) for one in read_outcomes(tmp_path)] == [(True, 13)] * 3


def test_an_address_needs_no_scheme(tmp_path):
    with foreign_server(lambda _: CHUNK) as url:
        summary = evaluate(url.removeprefix("ws://"), tmp_path, SETTINGS)
    assert (summary["successes"], summary["protocol"]["policy"]["name"]) == (3, url)


def test_our_own_server_scores_as_its_policy_does_in_process(tmp_path):
    sizes, settings = set(), replace(SETTINGS, trials=6, max_steps=30)
    policy = Wanderer(
        lambda seen, _: sizes.add(seen.images.shape[1]), chunk=8, rendering=Rendering(32)
    )
    evaluate(policy, tmp_path / "local", settings)
    with served(policy) as url:
        evaluate(url, tmp_path / "served", settings)
    assert read_outcomes(tmp_path / "served") == read_outcomes(tmp_path / "local")
    assert sizes == {32}
