"""Which statements of earlier patches a spec must keep. On any one entry, the latest word stands."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from cskspec.errors import Diagnostic
from cskspec.spec.entry import Entry
from cskspec.spec.program import Program
from cskspec.spec.repeats import are_compatible, key_of, leaks, wanted_by


def inheriting(program: Program, stack: Sequence[str], statements: Iterable[Entry]) -> Program:
    """`program` on top of the patches named `stack`, given their statements with the oldest first."""
    standing: dict[Hashable, Entry] = {}
    overturned = []
    for entry in (each for whole in (*statements, *program.fix, *program.keep) for each in (whole, *whole.also)):
        earlier = standing.get(key_of(entry))
        if earlier and earlier.is_labelled and not entry.is_labelled:
            continue  # "whatever it says today" asks for less
        if earlier and not (earlier.is_labelled and are_compatible(earlier, entry)):
            for wording in earlier.also:  # which say what is no longer so
                if standing.get(key_of(wording)) is wording:
                    del standing[key_of(wording)]
            if entry.section == "fix":
                overturned.append(_overturning(earlier, entry))
        standing[key_of(entry)] = entry

    inherited = {key: replace(entry, also=()) for key, entry in standing.items() if entry.inherited}
    test = [replace(entry, held_out=False) if key_of(entry) in inherited else entry for entry in program.test]
    leaked = [new for old, new in zip(program.test, test, strict=True) if old.held_out and not new.held_out]
    return replace(
        program,
        stack=tuple(stack),
        inherited=tuple(inherited.values()),
        test=tuple(test),
        warnings=(*program.warnings, *overturned, *leaks(leaked, "inherited")),
    )


def _overturning(earlier: Entry, entry: Entry) -> Diagnostic:
    before = wanted_by(earlier) if earlier.is_labelled else "the answer that is kept"
    message = f"{entry.text!r} is to give {wanted_by(entry)}, in place of {before} at {earlier.location}"
    hint = "If that is meant, nothing needs doing: the earlier statement and its other wordings are no longer kept."
    return Diagnostic("statement-overturned", message, hint, entry.location, "warning")
