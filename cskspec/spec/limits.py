"""Bounds on input, far above real use. Below them, time and memory grow in step with the input."""

import re
from collections.abc import Iterable
from itertools import islice

from cskspec.errors import Diagnostic, Location, SpecError

MAX_SPEC_BYTES = 32 * 2**20  # less than a data file, since each of a spec's values remembers its place
MAX_FILE_BYTES = 128 * 2**20
MAX_DATA_BYTES = 512 * 2**20  # a spec's data files together, each as often as it is named
MAX_ENTRIES = 1_000_000  # in one spec, with its data files and `also` wordings
MAX_TEXT_LENGTH = 100_000  # characters in one statement, prompt, answer or message
MAX_ITEMS = 1_000  # in any list but a section's entries
MAX_NESTING = 20
MAX_ALIASED_BYTES = 16 * 2**20  # what a YAML file's aliases repeat, all together
MAX_LAYER = 999
MAX_ERRORS = 100


def too_many_entries(location: Location) -> SpecError:
    return SpecError(Diagnostic("too-large", f"there are more than {MAX_ENTRIES:,} entries", "Use fewer.", location))


def require_few_lines(entry_line: re.Pattern[str], text: str, file: str) -> None:
    """Where each entry has a line, too many are refused before any is parsed."""
    if text.count("\n") >= MAX_ENTRIES and (extra := next(islice(entry_line.finditer(text), MAX_ENTRIES, None), None)):
        raise too_many_entries(Location(file, text.count("\n", 0, extra.start()) + 1))


class Problems(list[Diagnostic]):
    """What a reader has found. One mistake can spoil every row of a file, so past MAX_ERRORS it ends the reading."""

    _errors = 0
    _last_word: Diagnostic | None = None

    def append(self, problem: Diagnostic) -> None:
        self._errors += problem.severity == "error"
        if self._errors <= MAX_ERRORS:
            super().append(problem)
            return
        message = f"reading stopped here, after {MAX_ERRORS} errors"
        hint = "Mend those above. To leave out a data file's bad rows, put `skip_bad_rows: true` beside `file`."
        self._last_word = self._last_word or Diagnostic("too-many-errors", message, hint, problem.location)
        raise SpecError(*dict.fromkeys(self), self._last_word)

    def extend(self, problems: Iterable[Diagnostic]) -> None:
        for problem in problems:
            self.append(problem)
