"""LIBERO-PRO and LIBERO-plus against their own code."""
