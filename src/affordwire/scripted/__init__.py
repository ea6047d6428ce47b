"""The scripted demonstrator, and the recording of its demos."""

import affordwire.sim  # noqa: F401  It chooses MuJoCo's GL backend, before MuJoCo is imported.
