"""The scripted demonstrator, and the recording of its demos."""
