"""The Python API: a function for each command, which strings the passes together."""
