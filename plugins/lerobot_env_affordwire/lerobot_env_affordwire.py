"""LeRobot imports this module by its name, which gives it `--env.type=affordwire`."""

from affordwire.plugins.env import AffordwireEnvConfig

__all__ = ["AffordwireEnvConfig"]
