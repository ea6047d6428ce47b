"""The paper's experiments: the grid of variants, the probes and the report."""
