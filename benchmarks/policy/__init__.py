"""The policy against one of the same size computed as StarVLA computes it."""
