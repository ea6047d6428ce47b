"""The simulator against stock LIBERO and against the first release, on one core."""
