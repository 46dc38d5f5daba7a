"""A spec to a `Program`: files read, entries lowered and reconciled, and every check that needs no model made."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.spec.characters import INVISIBLE
from cskspec.spec.data import Columns
from cskspec.spec.digest import solver_digest
from cskspec.spec.document import Document, Key
from cskspec.spec.edit import Edit
from cskspec.spec.entry import ROLES, Entry, Framing, Section
from cskspec.spec.files import HashedFile, collector_paused, hashed, read_text, require_inside_root
from cskspec.spec.gates import GATES, WIDE_SPILLOVER
from cskspec.spec.limits import Problems
from cskspec.spec.lowering import frame
from cskspec.spec.probes import FACT_KINDS, PLAUSIBILITY_KINDS, metrics_of
from cskspec.spec.reader import EntryReader
from cskspec.spec.repeats import reconcile
from cskspec.spec.schema import DataFile, Item, ModelRef, Spec

Content = TypeVar("Content")


class Requirement(NamedTuple):
    limit: float
    location: Location


@dataclass(frozen=True)
class Program:
    file: str  # the spec's path, for display
    model: ModelRef
    folder: Path  # the spec's paths are relative to this
    fix: tuple[Entry, ...]
    keep: tuple[Entry, ...]
    test: tuple[Entry, ...]
    edit: Edit
    statistics_text: str | None  # the file's content
    require: Mapping[str, Requirement]  # only the gates that the user wrote
    warnings: tuple[Diagnostic, ...]
    columns: tuple[Columns, ...]  # one for each `file` entry
    document: Document = field(repr=False, compare=False)
    editor: HashedFile | None = None  # for `mend`
    base: tuple[Path, ...] = ()  # the earlier patches
    # Empty until `inheriting` is given what those files hold:
    stack: tuple[str, ...] = ()  # the patches' names
    inherited: tuple[Entry, ...] = ()  # their statements, to be held as `keep` is

    def locate(self, *path: Key) -> Location:
        """Where a value stands in the spec, as in `locate("edit", "layers")`, else its nearest parent."""
        return self.document.locate(path)

    def limit(self, gate: str) -> float | None:
        """None for a score that the spec makes no gate of."""
        if gate in self.require:
            return self.require[gate].limit
        return WIDE_SPILLOVER if (gate, self.edit.scope) == ("spillover", "wide") else GATES[gate].default

    @cached_property
    def digest(self) -> str:
        with collector_paused():
            return solver_digest(self)


def resolve(spec: Spec) -> Program:
    """The spec as the later passes need it. A loaded spec was resolved when it was loaded."""
    origin = spec._origin
    if origin.resolved and origin.resolved[0] is spec:  # a changed copy shares the origin
        program: Program = origin.resolved[1]
        return program
    with collector_paused():
        return _resolve(spec, origin.document, origin.folder)


def _resolve(spec: Spec, document: Document, folder: Path) -> Program:
    reader = EntryReader(document, folder, frame(spec.task, Framing()))
    written: dict[Section, tuple[Item | DataFile, ...]] = {"fix": spec.fix, "keep": spec.keep, "test": spec.test}
    for section, items in written.items():
        reader.read(section, items)
    whole = document.complete and not has_errors(reader.problems)
    found = Problems()
    found.extend([*document.problems, *reader.problems])
    fix, keep, test = reconcile(reader.entries, found)
    found.extend(_missing_roles(fix, spec.edit))
    problems = reader.with_skip_hint(found)
    problems.extend(invisible_characters((*fix, *keep, *test)))

    limits = spec.require.model_dump(exclude_none=True)
    require = {name: Requirement(limit, document.locate(("require", name))) for name, limit in limits.items()}
    if whole:  # else what seems to be absent may only be wrong
        problems.extend(_idle_gates(require, fix, keep, test))
        if not fix:
            hint = "Add a statement with its label, or a prompt with its answer."
            problems.append(Diagnostic("nothing-to-fix", "`fix` has no entries", hint, document.locate(["fix"])))

    def read_file(key: str, read: Callable[[Path, Location], Content]) -> Content | None:
        try:
            name = getattr(spec.edit, key)
            return read(reader.path_of(name), document.locate(("edit", key))) if name else None
        except SpecError as error:
            problems.extend(error.diagnostics)
            return None

    statistics_text, editor = read_file("statistics_text", _read_corpus), read_file("editor", hashed)
    base = tuple(map(reader.path_of, spec.base))
    for index, patch in enumerate(base):
        require_inside_root(patch, document.locate(("base", index)))

    return Program(
        file=document.file,
        model=spec.model,
        folder=folder,
        fix=fix,
        keep=keep,
        test=test,
        edit=spec.edit,
        statistics_text=statistics_text,
        require=require,
        warnings=only_warnings(problems, document.file),
        columns=tuple(reader.columns),
        document=document,
        editor=editor,
        base=base,
    )


def has_errors(problems: Iterable[Diagnostic]) -> bool:
    return any(problem.severity == "error" for problem in problems)


def only_warnings(problems: Iterable[Diagnostic], spec_file: str) -> tuple[Diagnostic, ...]:
    """The problems in reading order, the spec's own first. If any is an error, they are all raised."""

    def reading_order(problem: Diagnostic) -> tuple[bool, Location]:
        location = problem.location or Location(spec_file)
        return location.file != spec_file, location

    ordered = tuple(sorted(dict.fromkeys(problems), key=reading_order))
    if has_errors(ordered):
        raise SpecError(*ordered)
    return ordered


def _missing_roles(fix: Iterable[Entry], edit: Edit) -> Iterator[Diagnostic]:
    for entry in fix:
        token = entry.token or edit.token
        if token in ROLES and token not in entry.roles:
            from cskspec.english import with_roles  # its dictionaries take a while to load

            if token in with_roles(entry, token).roles:
                continue
            message = f"the edit is to be made at the {token}, and {entry.text!r} marks none"
            hint = f"Give its `{token}`, or mark it in the spec as [{token}: word], or give this entry `token: last`."
            yield Diagnostic("missing-role", message, hint, entry.location)


def invisible_characters(entries: Iterable[Entry]) -> Iterator[Diagnostic]:
    """The first in each file. They come with text that was pasted, and give the model other tokens than were meant."""
    warned = set()
    for entry in entries:
        texts = (entry.text, *entry.answers, *entry.choices, *(wording.text for wording in entry.also))
        found = INVISIBLE.search("".join(texts))
        if found and entry.location.file not in warned:
            warned.add(entry.location.file)
            name = unicodedata.name(found[0], "control character").lower()
            message = f"this entry holds a {name}, which the model reads as it stands"
            hint = f"Unless it is meant, replace each U+{ord(found[0]):04X} in this file."
            yield Diagnostic("invisible-character", message, hint, entry.location, "warning")


def _idle_gates(
    require: Mapping[str, Requirement], fix: Sequence[Entry], keep: Sequence[Entry], test: Sequence[Entry]
) -> Iterator[Diagnostic]:
    """The written gates that nothing could count toward, whatever the model answers."""
    if not require:
        return
    plain = [entry for entry in test if not entry.probe]
    held_out, unseen = [entry for entry in plain if entry.held_out], "with no kind that are not in `fix` or `keep`"
    kinds = {(entry.probe, bool(entry.rival)) for entry in test if entry.probe}
    probed = {metric for kind in kinds for metric in metrics_of(*kind)}
    needs = {
        "relapse": (bool(held_out), f"`test` entries {unseen}"),
        "also": (any(entry.also for entry in fix), "`also` wordings to a `fix` entry"),
        "f1": (any(entry.label is not None for entry in (*fix, *keep, *plain)), "statements with labels"),
        "test_accuracy": (any(entry.is_labelled for entry in held_out), f"labelled `test` entries {unseen}"),
        "probe_overall": (probed.issuperset(PLAUSIBILITY_KINDS), "`test` entries of all seven kinds"),
    }
    for kind in (*PLAUSIBILITY_KINDS, *FACT_KINDS):
        for name in metrics_of(kind, has_rival=True):
            rival = "" if name in metrics_of(kind, has_rival=False) else " and a `rival`"
            needs[name] = name in probed, f"`test` entries with `kind: {kind}`{rival}"
    for name, (present, what) in needs.items():
        if name in require and not present:
            message, hint = f"the gate `{name}` has nothing to measure", f"Add {what}, or remove the gate."
            yield Diagnostic("nothing-to-measure", message, hint, require[name].location)


def _read_corpus(path: Path, named_at: Location) -> str:
    text = read_text(path, named_at)
    if not text.strip():
        hint = "Fill it with general text, or remove `statistics_text`."
        raise SpecError(Diagnostic("empty-file", f"{str(path)!r} has no text", hint, named_at))
    return text
