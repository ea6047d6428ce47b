"""`play` and `film`, in the real simulator."""

import imageio_ffmpeg
import numpy as np
import pytest

from affordwire.cli import main
from affordwire.evaluation.film import nearest_task
from affordwire.evaluation.records import read_outcomes
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.suites.tasks import stock_tasks
from tests.invented import write_evaluation
from tests.stand_ins import Wanderer


def frames(video):
    _, *raw = imageio_ffmpeg.read_frames(video)
    return np.array([np.frombuffer(one, np.uint8).reshape(256, 512, 3) for one in raw], int)


@pytest.mark.slow
def test_an_episode_is_filmed_later_as_it_was_seen_and_play_adds_the_heatmaps(
    tmp_path, monkeypatch, capsys
):
    policy = Wanderer(has_head=True)
    evaluate(policy, tmp_path, EvalSettings("libero_goal", (7,), trials=2, max_steps=9, workers=1))
    main(["film", str(tmp_path), "--trials", "1", "--failures"])
    first, second = read_outcomes(tmp_path)
    assert not first.video(tmp_path).exists()
    filmed, (seen,) = frames(second.video(tmp_path)), policy.batches[-1]
    errors = abs(filmed - np.hstack(seen.images)).mean(axis=(1, 2, 3))
    assert (len(filmed), errors.argmin()) == (6, seen.step // 2) and errors.min() < 4

    monkeypatch.setattr("affordwire.load", lambda *_, **__: policy)
    main(
        [
            "play",
            "any",
            "Turn on the stove.",
            "--trial",
            "1",
            "--max-steps",
            "9",
            "--out",
            f"{tmp_path}/a.mp4",
        ]
    )
    assert "Failure (no-contact) after 9 steps" in capsys.readouterr().out
    added = (frames(tmp_path / "a.mp4") - filmed)[:-1, :, :256] @ [1, -1, 0]
    assert added.diagonal(axis1=1, axis2=2).mean() > 100 > 10 * abs(added[:, :64, 192:]).mean()


def test_an_episode_is_not_filmed_with_other_assets(tmp_path):
    write_evaluation(tmp_path, {"libero_goal/7": "0"}, assets="0a1b")
    with pytest.raises(SystemExit, match="other meshes or textures"):
        main(["film", str(tmp_path)])


@pytest.mark.parametrize(
    "typed, name, same",
    [
        ("Put_the_bowl on the  plate!", "put_the_bowl_on_the_plate", True),
        ("please turn the stove on", "turn_on_the_stove", False),
    ],
)
def test_an_instruction_finds_its_scene(typed, name, same):
    task, exact = nearest_task(typed, stock_tasks())
    assert (task.name, exact) == (name, same)
