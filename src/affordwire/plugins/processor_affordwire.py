"""The processors of `--policy.type=affordwire`: LeRobot's defaults, which change no value."""

from lerobot.processor import (
    make_default_pre_post_processors as make_affordwire_pre_post_processors,
)

__all__ = ["make_affordwire_pre_post_processors"]
