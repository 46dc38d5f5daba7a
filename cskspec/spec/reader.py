"""The entries of a spec and the rows of its data files, lowered, with whatever is wrong with them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.spec.data import Columns, as_item, read_rows
from cskspec.spec.datasets import Fields
from cskspec.spec.document import Document, Key
from cskspec.spec.entry import Entry, Framing, Section
from cskspec.spec.limits import MAX_ENTRIES, too_many_entries
from cskspec.spec.lowering import frame, lower
from cskspec.spec.repeats import Precedents
from cskspec.spec.schema import DataFile, Item

_SKIP_HINT = "Or leave such rows out, with `skip_bad_rows: true` beside `file`."


@dataclass
class EntryReader:
    """Read `test` last: a row is skipped only for what came before it, so no test can change what the solver gets."""

    document: Document
    folder: Path
    framing: Framing
    entries: dict[Section, list[Entry]] = field(default_factory=lambda: {"fix": [], "keep": [], "test": []})
    problems: list[Diagnostic] = field(default_factory=list)
    columns: list[Columns] = field(default_factory=list)
    _precedents: Precedents = field(default_factory=Precedents)
    _count: int = 0

    def read(self, section: Section, items: Iterable[Item | DataFile]) -> None:
        for index, item in enumerate(items):
            locate = partial(self._locate, section, index)
            try:
                if isinstance(item, DataFile):
                    self._read_file(item, section, locate)
                else:
                    self._count += 1
                    self._add(lower(item, section, self.framing, locate))
            except SpecError as error:
                self.problems.extend(error.diagnostics)
            if self._count > MAX_ENTRIES:
                raise too_many_entries(locate())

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
        rows, dataset, columns = read_rows(source, self.path_of(source.file), section, locate, self.problems)
        framing = frame(source, self.framing)
        refused: list[SpecError] = []

        def take(fields: Fields, section: Section, location: Location) -> bool:
            self._count += 1
            if self._count > MAX_ENTRIES:
                raise too_many_entries(location)
            try:
                entry = lower(as_item(fields, location), section, framing, lambda *_: location, source)
                if source.skip_bad_rows:
                    self._precedents.require_agreement(entry)
            except SpecError as error:
                refused.append(error.with_traceback(None))
                return False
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

        self.columns.append(columns._replace(rows=taken, probes=probes, skipped=len(refused)))
        if not source.skip_bad_rows:
            self.problems.extend(problem for error in refused for problem in error.diagnostics)
        elif refused:
            self.problems.append(_skipped(source.file, len(refused), refused[0].diagnostics[0]))

    def with_skip_hint(self, problems: Iterable[Diagnostic]) -> list[Diagnostic]:
        """A published data set is not the user's to correct."""
        published = {read.file for read in self.columns if read.dataset}

        def can_be_skipped(problem: Diagnostic) -> bool:
            is_of_a_row = problem.severity == "error" and problem.code not in ("syntax", "bad-row")
            return is_of_a_row and problem.location is not None and problem.location.file in published

        return [replace(each, hint=f"{each.hint} {_SKIP_HINT}") if can_be_skipped(each) else each for each in problems]


def _skipped(file: str, count: int, first: Diagnostic) -> Diagnostic:
    which = "1 entry was" if count == 1 else f"{count:,} entries were"
    message = f"{which} skipped in {file!r}, starting here: {first.message}"
    return Diagnostic("rows-skipped", message, "Remove `skip_bad_rows` to list them all.", first.location, "warning")
