"""Closed-loop evaluation: rollouts, their records and their statistics."""
