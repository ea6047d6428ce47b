"""The policy server, and the client through which `eval` reaches anyone's."""
