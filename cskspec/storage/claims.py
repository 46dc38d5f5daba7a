"""Telling an earlier run's output, which may be replaced, from a user's files of the same names."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cskspec.storage.files import occupied, require_writable

_SEARCHED_BYTES = 1 << 24


class Claim(NamedTuple):
    """A command's record stands for the files beside it. It is written first, so it does even after a kill."""

    record: str
    keys: Sequence[str]  # of its JSON. They are only searched for, so a record with a merge conflict is still known
    others: Sequence[str]

    def require(self, folder: Path) -> None:
        require_writable(folder)
        taken = [file for name in (self.record, *self.others) if os.path.lexists(file := folder / name)]
        if odd := [file for file in taken if file.exists() and not file.is_file()]:
            raise occupied(f"{odd[0]} exists and is not an ordinary file")
        if not self._is_ours(folder / self.record):
            # An empty one holds nothing to lose, and may be the shell's, made for this command's own stdout.
            for file in taken:
                if file.is_file() and file.stat().st_size:
                    raise occupied(f"{file} exists, and no {self.record} shows it to be an earlier run's")

    def _is_ours(self, record: Path) -> bool:
        try:
            with record.open("rb") as stream:
                start = stream.read(_SEARCHED_BYTES)
        except OSError:
            return False
        return all(f'"{key}"'.encode() in start for key in self.keys)
