"""Evaluating a server that is not ours."""

import threading
from contextlib import contextmanager
from dataclasses import replace

import msgpack
import numpy as np
import pytest
from PIL import Image
from websockets.sync.server import serve

from affordwire.errors import AffordwireError
from affordwire.evaluation.records import read_outcomes
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.serving.wire import pack
from tests.stand_ins import line_images

pytestmark = pytest.mark.usefixtures("line_world")

SETTINGS = EvalSettings(("libero_goal",), (7,), trials=3, workers=1)
# Five rows move the hand by 1.25 and the others move it back, so only --execute 5 arrives at 13.
CHUNK = pack({"actions": np.repeat([[0.25], [-0.25]], 5, axis=0) * np.ones(7)})


@contextmanager
def foreign_server(answer):
    """`answer` gets each request as plain msgpack, and returns a frame, or None to hang up."""

    def converse(connection):
        connection.send(msgpack.packb({}))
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
        assert evaluate(url, tmp_path, SETTINGS)["successes"] == 3


def test_another_server_and_a_checkpoints_flags_are_refused(tmp_path):
    with foreign_server(lambda _: CHUNK) as first, foreign_server(lambda _: CHUNK) as second:
        evaluate(first, tmp_path, SETTINGS)
        with pytest.raises(AffordwireError, match=r"policy\.server was"):
            evaluate(second, tmp_path, SETTINGS)
        with pytest.raises(AffordwireError, match="not to a server"):
            evaluate(first, tmp_path, replace(SETTINGS, zero_bridge=True))
        with pytest.raises(AffordwireError, match="no password"):
            evaluate(first.replace("//", "//me:secret@"), tmp_path, SETTINGS)
