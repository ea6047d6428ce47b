"""The simulator: tasks, scenes, stepping and cameras. The only importer of LIBERO."""
