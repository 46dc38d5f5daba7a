"""Several reports, read from their files and reduced to what sets them apart."""

import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from cskspec.errors import Diagnostic, SpecError
from cskspec.report.wording import clipped
from cskspec.spec.entry import Token
from cskspec.spec.gates import GATES

MAX_REPORTS = 100
MAX_REPORT_BYTES = 2**30
_USUAL_NAMES = {"report.json", "build"}  # which say nothing of a report

_Word = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]  # safe in any format as it stands
_Count = Annotated[int, Field(ge=0, lt=2**63)]


@dataclass(frozen=True)
class Run:
    """One report's line of the table."""

    name: str  # short, and distinct within its comparison
    file: str
    model: str
    passed: bool
    method: str
    token: Token
    layers: list[int]
    rank: int
    patch_bytes: int
    seconds: float | None
    metrics: dict[str, float]
    failed_gates: list[str]


@dataclass(frozen=True)
class Comparison:
    runs: tuple[Run, ...]
    warnings: tuple[Diagnostic, ...]

    @property
    def metrics(self) -> list[str]:
        """Those that any run has, in the order of a report's gates."""
        present = dict.fromkeys(name for run in self.runs for name in (*run.metrics, *run.failed_gates))
        return [name for name in dict.fromkeys([*GATES, *present]) if name in present]


class _Gate(BaseModel):
    name: _Word
    passed: bool


class _Row(BaseModel):
    section: _Word
    text: str
    wanted: str
    labelled: bool


class _Report(BaseModel):
    """The part of a report that is compared. The rest is not read, so what `--format json` prints serves too."""

    passed: bool
    model: str
    base: str
    method: _Word
    token: Token
    layers: list[_Count]
    rank: _Count
    patch_bytes: _Count
    seconds: dict[str, FiniteFloat]
    metrics: dict[_Word, FiniteFloat | None]  # a figure that overflowed was written as null
    gates: list[_Gate]
    entries: list[_Row]


def read_comparison(paths: Sequence[Path]) -> Comparison:
    """Each path is a report or its folder. One error names all those that cannot be used."""
    found = (path / "report.json" if os.path.isdir(path) else path for path in paths)  # noqa: PTH112 (never raises)
    files = {Path(os.path.normpath(file.absolute())): file for file in found}
    if not 1 <= len(files) <= MAX_REPORTS:
        message = f"{len(files):,} reports were given"
        raise SpecError(Diagnostic("bad-option", message, f"Give from 1 to {MAX_REPORTS}."))

    runs, problems = [], list[Diagnostic]()
    bases: dict[str, Hashable] = {}
    entries: dict[str, dict[str, int]] = {}
    for name, file in zip(short_names(list(files)), files.values(), strict=True):
        try:
            report = _read(file)
        except SpecError as error:
            problems.extend(error.diagnostics)
        else:
            runs.append(_run(name, file, report))
            bases[name], entries[name] = report.base, _section_hashes(report.entries)
    if problems:
        raise SpecError(*problems)
    return Comparison(tuple(runs), tuple(_differences(bases, entries)))


def short_names(files: Sequence[Path]) -> list[str]:
    """The least that tells distinct files apart: `a/verb/build/report.json` is `verb` beside `a/last/build/...`."""
    paths = [file.parts for file in files]
    if len(paths) == 1:
        return [next(part for part in reversed(paths[0]) if part not in _USUAL_NAMES)]
    while len({parts[-1] for parts in paths}) == 1:
        paths = [parts[:-1] for parts in paths]
    tails = ([Path(*parts[-length:]).as_posix() for parts in paths] for length in range(1, max(map(len, paths)) + 1))
    return next(names for names in tails if len(set(names)) == len(names) and _USUAL_NAMES.isdisjoint(names))


def _read(file: Path) -> _Report:
    def refuse(code: str, problem: str) -> SpecError:
        hint = "Give a report.json that `cskspec compile` wrote, or its folder."
        return SpecError(Diagnostic(code, f"{str(file)!r} {problem}", hint))

    try:
        if not file.is_file():
            raise refuse("file-not-found", "is not a file" if file.exists() else "does not exist")
        if file.stat().st_size > MAX_REPORT_BYTES:
            raise refuse("too-large", f"is larger than {MAX_REPORT_BYTES >> 30} GiB")
        return _Report.model_validate_json(file.read_text("utf-8-sig"))
    except OSError as error:
        raise refuse("unreadable-file", f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise refuse("not-a-report", "is not a report: it is not UTF-8 text") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = f"`{clipped('.'.join(map(str, first['loc'])), 60)}`: " if first["loc"] else ""
        raise refuse("not-a-report", f"is damaged, or is not a report ({place}{first['msg']})") from None


def _run(name: str, file: Path, report: _Report) -> Run:
    return Run(
        name=name,
        file=str(file),
        seconds=report.seconds.get("total"),
        metrics={metric: value for metric, value in report.metrics.items() if value is not None},
        failed_gates=[gate.name for gate in report.gates if not gate.passed],
        **report.model_dump(include={"model", "passed", "method", "token", "layers", "rank", "patch_bytes"}),
    )


def _section_hashes(rows: Sequence[_Row]) -> dict[str, int]:
    """Only hashes are kept, so that memory follows the largest report and not their sum."""
    sections: dict[str, set[Hashable]] = {}
    for row in rows:
        sections.setdefault(row.section, set()).add((row.text, row.labelled and row.wanted))
    return {section: hash(frozenset(asked)) for section, asked in sections.items()}


def _differences(bases: Mapping[str, Hashable], entries: Mapping[str, Mapping[str, int]]) -> Iterator[Diagnostic]:
    if len(set(bases.values())) > 1:
        message = f"the reports are of different base models: {_groups(bases)}"
        hint = "Each base makes its own mistakes, so the figures are shares of different things."
        yield Diagnostic("different-bases", message, hint, severity="warning")
    sections = dict.fromkeys(section for hashes in entries.values() for section in hashes)
    if differing := [name for name in sections if len({hashes.get(name) for hashes in entries.values()}) > 1]:
        groups = _groups({name: frozenset(hashes.items()) for name, hashes in entries.items()})
        message = f"the reports have different entries under {', '.join(f'`{name}`' for name in differing)}: {groups}"
        hint = "To compare methods or settings, compile the same entries with each."
        yield Diagnostic("different-entries", message, hint, severity="warning")


def _groups(keys: Mapping[str, Hashable]) -> str:
    """Such as `(a, b) against (c)`."""
    groups: dict[Hashable, list[str]] = {}
    for name, key in keys.items():
        groups.setdefault(key, []).append(name)
    return " against ".join(f"({', '.join(names)})" for names in groups.values())
