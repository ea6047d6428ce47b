"""Grounding a `nano` backbone in posed scenes, with labels from the simulator alone."""
