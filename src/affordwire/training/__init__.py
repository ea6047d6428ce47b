"""Training a policy on a prepared dataset, in one process or many."""
