"""LIBERO-PRO against its own code."""
