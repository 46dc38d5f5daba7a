"""A local web page for finding a model's mistakes and compiling them away. `launch` is the place to start reading."""

from pathlib import Path

PORT = 8750
FOLDER = Path("cskspec-studio")
GRACE_SECONDS = 3  # at the end, for work that cannot be interrupted, such as UMAP's
