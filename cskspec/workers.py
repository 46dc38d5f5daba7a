"""This process's place among those that torchrun started. It is read from the environment, so it needs no torch."""

import os


def is_alone() -> bool:
    return os.environ.get("WORLD_SIZE", "1") == "1"


def is_leader() -> bool:
    """Only the leader prints, and writes the output."""
    return is_alone() or os.environ.get("RANK") == "0"
