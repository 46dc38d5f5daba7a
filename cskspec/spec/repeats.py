"""Entries that put the same thing to the model: merged if they agree, an error if they do not."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from cskspec.errors import Diagnostic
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
    overridden = [entry for key, entry in keep.items() if key in seen and not _is_labelled(entry)]
    if overridden:
        message = "under `keep` with no answer and also under `fix`, which wins"
        problems.append(_warning("keep-overridden", overridden, message, "Remove it from `keep`."))
    kept = tuple(_unseen(keep.values(), seen, problems))

    test = _merged(_with_wordings(sections["test"]), problems)
    for key, entry in test.items():
        if key in seen and _agree(seen[key], entry, problems):
            test[key] = replace(entry, held_out=False)
    if leaked := [entry for entry in test.values() if not entry.held_out]:
        message = "under `test` and also under `fix` or `keep`, so not held out and left out of `relapse`"
        problems.append(_warning("not-held-out", leaked, message, "Test on entries that the solver does not see."))
    return tuple(fix.values()), kept, tuple(test.values())


def _key(entry: Entry) -> Hashable:
    return entry.kind, entry.text, entry.framing, frozenset(entry.choices) if entry.choices else None


def _is_labelled(entry: Entry) -> bool:
    return entry.label is not None or bool(entry.answers)


def _with_wordings(entries: Iterable[Entry]) -> Iterable[Entry]:
    """Outside `fix`, another wording is simply another entry."""
    for entry in entries:
        yield replace(entry, also=()) if entry.also else entry
        yield from entry.also


def _merged(entries: Iterable[Entry], problems: list[Diagnostic]) -> dict[Hashable, Entry]:
    merged: dict[Hashable, Entry] = {}
    wordings: dict[Hashable, list[Entry]] = {}
    for entry in entries:
        key = _key(entry)
        first = merged.setdefault(key, entry)
        if first is not entry and _agree(first, entry, problems):
            merged[key] = _combined(first, entry)
            if entry.also:
                wordings.setdefault(key, list(first.also)).extend(entry.also)
    return merged | {key: replace(merged[key], also=tuple(also)) for key, also in wordings.items()}


def _combined(first: Entry, second: Entry) -> Entry:
    """One entry that is right only when both are."""
    if not _is_labelled(first) and _is_labelled(second):
        first, second = second, first
    answers, match = first.answers, first.match
    if second.answers:
        answers = tuple(answer for answer in answers if answer in second.answers)
        match = min(match, second.match, key=("exact", "prefix", "contains").index)
    roles = {**second.roles, **first.roles}
    return replace(first, roles=roles, answers=answers, match=match, token=first.token or second.token)


def _unseen(entries: Iterable[Entry], seen: dict[Hashable, Entry], problems: list[Diagnostic]) -> Iterable[Entry]:
    for entry in entries:
        first = seen.setdefault(_key(entry), entry)
        if first is entry:
            yield entry
        else:  # it is dropped, so the answer that is taught must do for it
            _agree(replace(first, answers=first.answers[:1]), entry, problems)


def _agree(first: Entry, second: Entry, problems: list[Diagnostic]) -> bool:
    if not (_is_labelled(first) and _is_labelled(second)):
        return True
    if first.label == second.label and (not first.answers or not set(first.answers).isdisjoint(second.answers)):
        return True
    message = f"{second.text!r} must give {_wanted(second)} here and {_wanted(first)} at {first.location}"
    problems.append(Diagnostic("conflict", message, "Remove or correct one of the two.", second.location))
    return False


def _wanted(entry: Entry) -> str:
    return " or ".join(map(repr, entry.answers)) or str(entry.label).lower()


def _warning(code: str, entries: Sequence[Entry], message: str, hint: str) -> Diagnostic:
    subject = f"and {len(entries) - 1:,} more are" if len(entries) > 1 else "is"
    return Diagnostic(code, f"{entries[0].text!r} {subject} {message}", hint, entries[0].location, "warning")
