"""LeRobot imports this module by its name, which gives it `--policy.type=affordwire`."""

from affordwire.plugins.configuration_affordwire import AffordwireConfig

__all__ = ["AffordwireConfig"]
