"""Prints, as step outputs, where the spec's model and results are cached and what to call them.

GitHub never changes a cache, so a key ends in a hash of the files' names. A run restores the newest cache with its
prefix, and saves only if it has added a file.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from huggingface_hub import constants

from cskspec import CskspecError, load_spec
from cskspec.storage import cache


def describe(name: str, model: str, folder: Path, files: Iterable[Path]) -> None:
    prefix = f"cskspec-{name}-{model}-"
    print(f"{name}-path={folder}")
    print(f"{name}-prefix={prefix}")
    if names := sorted(str(file.relative_to(folder)) for file in files):
        print(f"{name}-key={prefix}{cache.key(names)}")


def main() -> None:
    os.environ.setdefault("CSKSPEC_ROOT", os.environ["GITHUB_WORKSPACE"])  # as the run itself does
    try:
        wanted = load_spec(os.environ["SPEC"].strip()).model
    except CskspecError:
        return  # the run itself reports it
    model = cache.key(wanted.name, wanted.revision)
    hub, results = Path(constants.HF_HUB_CACHE), cache.folder()
    describe("model", model, hub, hub.glob("*/snapshots/*/*"))
    # Hashes are named after a file's inode and times, which are new on every runner.
    describe("results", model, results, (file for file in results.glob("*/*") if not file.match("*-hashes/*")))


if __name__ == "__main__":
    main()
