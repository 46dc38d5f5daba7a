"""Entries that put the same thing to the model: merged if they agree, an error if they do not."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from cskspec.errors import Diagnostic, SpecError
from cskspec.spec.entry import Entry, Section


def reconcile(
    sections: Mapping[Section, Sequence[Entry]], problems: list[Diagnostic]
) -> tuple[tuple[Entry, ...], tuple[Entry, ...], tuple[Entry, ...]]:
    """`fix`, `keep` and `test`, each thing once. Nothing in `test` has any effect on the other two."""
    fix = _merged(sections["fix"], problems)
    seen = dict(fix)  # by the solver
    for key, entry in fix.items():
        if entry.also:
            fix[key] = replace(entry, also=tuple(_unseen(entry.also, seen, problems)))

    keep = _merged(_with_wordings(sections["keep"]), problems)
    overridden = [entry for key, entry in keep.items() if key in seen and not entry.is_labelled]
    if overridden:
        message = "under `keep` with no answer and also under `fix`, which wins"
        problems.append(_warning("keep-overridden", overridden, message, "Remove it from `keep`."))
    kept = tuple(_unseen(keep.values(), seen, problems))

    test = _merged(_with_wordings(sections["test"]), problems)
    for key, entry in test.items():
        given = seen.get(key_of(entry) if entry.probe else key)
        if given and (entry.probe or _agree(given, entry, problems)):
            test[key] = replace(entry, held_out=False)
    problems.extend(leaks([entry for entry in test.values() if not entry.held_out]))
    return tuple(fix.values()), kept, tuple(test.values())


class Precedents:
    """Tells whether an entry contradicts those before it, in time for it to be skipped."""

    def __init__(self) -> None:
        self._first: dict[Hashable, Entry] = {}
        self._waiting: list[Entry] = []  # most specs never ask, and should not pay for the index

    def add(self, entry: Entry) -> None:
        self._waiting.append(entry)

    def require_agreement(self, entry: Entry) -> None:
        for earlier in filter(_takes_a_side, _with_wordings(self._waiting)):
            self._first.setdefault(key_of(earlier), earlier)
        self._waiting.clear()
        conflicts: list[Diagnostic] = []
        for wording in filter(_takes_a_side, _with_wordings([entry])):
            _agree(self._first.get(key_of(wording), wording), wording, conflicts)
        if conflicts:
            raise SpecError(*conflicts)


def _takes_a_side(entry: Entry) -> bool:
    return entry.is_labelled and not entry.probe


def leaks(repeated: Sequence[Entry], where: str = "under `fix` or `keep`") -> Iterable[Diagnostic]:
    hint = "Test on entries that the solver does not see."
    if plain := [entry for entry in repeated if not entry.probe]:
        message = f"under `test` and also {where}, so not held out and left out of `relapse`"
        yield _warning("not-held-out", plain, message, hint)
    if probes := [entry for entry in repeated if entry.probe not in (None, "efficacy")]:
        message = f"among the probes and also {where}, so not held out, though still scored"
        yield _warning("not-held-out", probes, message, hint)


def key_of(entry: Entry) -> Hashable:
    return entry.kind, entry.text, entry.framing, frozenset(entry.choices) if entry.choices else None


def _with_wordings(entries: Iterable[Entry]) -> Iterable[Entry]:
    """Outside `fix`, another wording is simply another entry."""
    for entry in entries:
        yield replace(entry, also=()) if entry.also else entry
        yield from entry.also


def _merged(entries: Iterable[Entry], problems: list[Diagnostic]) -> dict[Hashable, Entry]:
    merged: dict[Hashable, Entry] = {}
    wordings: dict[Hashable, list[Entry]] = {}
    for entry in entries:
        key = object() if entry.probe else key_of(entry)  # published scores count a probe as often as it stands
        first = merged.setdefault(key, entry)
        if first is not entry and _agree(first, entry, problems):
            merged[key] = _combined(first, entry)
            if entry.also:
                wordings.setdefault(key, list(first.also)).extend(entry.also)
    return merged | {key: replace(merged[key], also=tuple(also)) for key, also in wordings.items()}


def _combined(first: Entry, second: Entry) -> Entry:
    """One entry that is right only when both are."""
    if not first.is_labelled and second.is_labelled:
        first, second = second, first
    answers, match = first.answers, first.match
    if second.answers:
        answers = tuple(filter(set(second.answers).__contains__, answers))
        match = min(match, second.match, key=("exact", "prefix", "contains").index)
    roles = {**second.roles, **first.roles}
    token, times = first.token or second.token, first.times + second.times
    return replace(first, roles=roles, answers=answers, match=match, token=token, times=times)


def _unseen(entries: Iterable[Entry], seen: dict[Hashable, Entry], problems: list[Diagnostic]) -> Iterable[Entry]:
    for entry in entries:
        first = seen.setdefault(key_of(entry), entry)
        if first is entry:
            yield entry
        else:  # it is dropped, so the answer that is taught must do for it
            _agree(replace(first, answers=first.answers[:1]), entry, problems)


def are_compatible(first: Entry, second: Entry) -> bool:
    """Whether one answer can satisfy two entries that put the same thing to the model."""
    if not (first.is_labelled and second.is_labelled):
        return True
    return first.label == second.label and (not first.answers or not set(first.answers).isdisjoint(second.answers))


def _agree(first: Entry, second: Entry, problems: list[Diagnostic]) -> bool:
    if are_compatible(first, second):
        return True
    message = f"{second.text!r} must give {wanted_by(second)} here and {wanted_by(first)} at {first.location}"
    problems.append(Diagnostic("conflict", message, "Remove or correct one of the two.", second.location))
    return False


def wanted_by(entry: Entry) -> str:
    return " or ".join(map(repr, entry.answers)) or str(entry.label).lower()


def _warning(code: str, entries: Sequence[Entry], message: str, hint: str) -> Diagnostic:
    subject = f"and {len(entries) - 1:,} more are" if len(entries) > 1 else "is"
    return Diagnostic(code, f"{entries[0].text!r} {subject} {message}", hint, entries[0].location, "warning")
