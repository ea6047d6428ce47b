"""Which episodes exist: LIBERO's suites, users' BDDL files, and variations of them."""
