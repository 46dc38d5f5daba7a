"""The entries of a spec and the rows of its data files, lowered, with whatever is wrong with them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.spec.data import Columns, as_item, read_rows, wanted_columns
from cskspec.spec.datasets import Fields
from cskspec.spec.document import Document, Key
from cskspec.spec.entry import Entry, Framing, Section
from cskspec.spec.limits import MAX_DATA_BYTES, MAX_ENTRIES, Problems, too_many_entries
from cskspec.spec.lowering import frame, lower
from cskspec.spec.repeats import Precedents
from cskspec.spec.schema import DataFile, Item
from cskspec.spec.tables import PARSERS, read_table

_SKIP_HINT = "Or leave such rows out, with `skip_bad_rows: true` beside `file`."
_MISPLACED = re.compile(rf"(?:statement|prompt|file):\S.*|\S+(?:{'|'.join(map(re.escape, PARSERS))})", re.IGNORECASE)


@dataclass
class EntryReader:
    """Read `test` last: a row is skipped only for what came before it, so no test can change what the solver gets."""

    document: Document
    folder: Path
    framing: Framing
    entries: dict[Section, list[Entry]] = field(default_factory=lambda: {"fix": [], "keep": [], "test": []})
    problems: list[Diagnostic] = field(default_factory=Problems)
    columns: list[Columns] = field(default_factory=list)
    _precedents: Precedents = field(default_factory=Precedents)
    _count: int = 0
    _bytes: int = 0

    def read(self, section: Section, items: Iterable[Item | DataFile]) -> None:
        for index, item in enumerate(items):
            locate = partial(self._locate, section, index)
            try:
                if isinstance(item, DataFile):
                    self._read_file(item, section, locate)
                else:
                    self._count += 1 + len(item.also)
                    _require_prose(item, locate)
                    self._add(lower(item, section, self.framing, locate))
            except SpecError as error:
                self.problems.extend(error.diagnostics)
            if self._count > MAX_ENTRIES:
                raise too_many_entries(locate())
            if self._bytes > MAX_DATA_BYTES:
                message = f"with this one, the data files come to more than {MAX_DATA_BYTES >> 20} MiB"
                raise SpecError(Diagnostic("too-large", message, "Use fewer, and name each once.", locate()))

    def path_of(self, name: str) -> Path:
        """Relative to the working folder if it lies there, which is how diagnostics should show it."""
        path, here = self.folder / name, Path.cwd()
        return path.relative_to(here) if path.is_relative_to(here) else path

    def _locate(self, *path: Key) -> Location:
        return self.document.locate(path)

    def _add(self, entry: Entry) -> None:
        self.entries[entry.section].append(entry)
        self._precedents.add(entry)

    def _read_file(self, source: DataFile, section: Section, locate: Callable[..., Location]) -> None:
        if source.kind and section != "test":
            message = f"a file under `{section}` cannot have a `kind`"
            raise SpecError(Diagnostic("bad-probe", message, "Move it to `test`, or remove its kind.", locate("kind")))
        path = self.path_of(source.file)
        table = read_table(path, locate("file"), wanted_columns(source, section))
        self._bytes += path.stat().st_size
        rows, dataset, columns = read_rows(source, table, section, locate, self.problems)
        framing = frame(source, self.framing)
        skipped, first_fault = 0, None

        def take(fields: Fields, section: Section, location: Location) -> bool:
            nonlocal skipped, first_fault
            self._count += 1
            if self._count > MAX_ENTRIES:
                raise too_many_entries(location)
            try:
                entry = lower(as_item(fields, location), section, framing, lambda *_: location, source)
                if source.skip_bad_rows:
                    self._precedents.require_agreement(entry)
            except SpecError as error:
                skipped, first_fault = skipped + 1, first_fault or error.diagnostics[0]
                if not source.skip_bad_rows:
                    self.problems.extend(error.diagnostics)
                return False
            self._count += len(entry.also)
            self._add(entry)
            return True

        has_probes = dataset and (section == "test" or (section == "fix" and dataset.probes_follow_fix))
        only_probes = dataset and section == "test"
        taken = probes = 0
        for location, fields, record in rows:
            if only_probes or take(fields, section, location):
                taken += 1
                if dataset and has_probes:  # a bad probe is left out alone, for it must not cost the solver an edit
                    probes += sum(take(probe, "test", location) for probe in dataset.probes(fields, record))

        self.columns.append(columns._replace(rows=taken, probes=probes, skipped=skipped))
        if source.skip_bad_rows and first_fault:
            self.problems.append(_skipped(source.file, skipped, first_fault))

    def with_skip_hint(self, problems: Iterable[Diagnostic]) -> list[Diagnostic]:
        """A published data set is not the user's to correct."""
        published = {read.file for read in self.columns if read.dataset}

        def can_be_skipped(problem: Diagnostic) -> bool:
            is_of_a_row = problem.severity == "error" and problem.code not in ("syntax", "bad-row")
            return is_of_a_row and problem.location is not None and problem.location.file in published

        return [replace(each, hint=f"{each.hint} {_SKIP_HINT}") if can_be_skipped(each) else each for each in problems]


def _require_prose(item: Item, locate: Callable[..., Location]) -> None:
    """Under `keep` and `test` any bare text is a statement, so a slip of syntax would pass for one."""
    if item.statement and item.label is None and _MISPLACED.fullmatch(item.statement):
        message = f"{item.statement!r} would be read as a statement"
        hint = 'Name a file as `file: a.csv`, or in the DSL as `from "a.csv"`. A space follows the colon of a key.'
        raise SpecError(Diagnostic("bad-entry", message, hint, locate()))


def _skipped(file: str, count: int, first: Diagnostic) -> Diagnostic:
    which = "1 entry was" if count == 1 else f"{count:,} entries were"
    message = f"{which} skipped in {file!r}, starting here: {first.message}"
    return Diagnostic("rows-skipped", message, "Remove `skip_bad_rows` to list them.", first.location, "warning")
