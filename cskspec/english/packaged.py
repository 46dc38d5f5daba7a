"""Data files inside installed packages. The packages are not imported: some do slow work when they are."""

from importlib.metadata import distribution
from pathlib import Path


def packaged_file(package: str, path: str) -> Path:
    return Path(str(distribution(package).locate_file(path)))
