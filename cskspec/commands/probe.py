"""`probe`: drafts test entries for a spec's `fix` entries, with an instruction model."""

from collections import Counter
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from cskspec.commands.options import require_options, seed_needs
from cskspec.draft.file import require_usable, write_drafts
from cskspec.draft.requests import requests_for
from cskspec.draft.sifting import sift
from cskspec.errors import Diagnostic, RunError
from cskspec.spec import ModelRef, Spec, load_spec, resolve
from cskspec.spec.entry import Framing
from cskspec.spec.lowering import frame
from cskspec.stopwatch import Stopwatch
from cskspec.storage.checkpoint import locate
from cskspec.workers import is_leader

MAX_COUNT = 20
_DRAWS_PER_DRAFT = 4  # most of a small model's replies are dropped


class Tally(NamedTuple):
    kept: int
    dropped: dict[str, int]  # by reason


@dataclass(frozen=True)
class Drafted:
    kinds: dict[str, Tally]  # those that were asked for

    @property
    def rows(self) -> int:
        return sum(tally.kept for tally in self.kinds.values())


def draft_probes(
    spec: Spec | str | PathLike[str],
    model: str | PathLike[str],
    output: str | PathLike[str],
    *,
    count: int = 3,
    seed: int = 0,
    revision: str | None = None,
    device: str | None = None,
) -> Drafted:
    """Have `model` draft up to `count` tests of each kind for each `fix` entry, into the new data file `output`.

    The spec's own model is not loaded.
    """
    require_options("probe", {f"--count must be from 1 to {MAX_COUNT}": 1 <= count <= MAX_COUNT} | seed_needs(seed))
    spec, path = spec if isinstance(spec, Spec) else load_spec(spec), Path(output)
    program = resolve(spec)
    require_usable(path, program.fix)
    checkpoint = locate(str(model), revision)

    from cskspec.commands.loading import loaded  # imports torch
    from cskspec.draft.author import replies

    requests = [request for entry in program.fix for request in requests_for(entry)]
    with loaded(replace(program, model=ModelRef(name=str(model))), checkpoint, device, Stopwatch()) as author:
        drawn = replies(author, requests, count * _DRAWS_PER_DRAFT, seed)
    drafts, faults = sift(requests, drawn, (*program.fix, *program.keep, *program.test), count)
    if not drafts:
        reasons = ", ".join(f"{number:,} {fault}" for fault, number in sum(faults.values(), Counter()).most_common())
        message = f"none of the replies of {model} was of use: {reasons}"
        raise RunError(Diagnostic("nothing-drafted", message, "Name a stronger instruction model."))
    if is_leader():
        write_drafts(path, drafts, str(model), frame(spec.task, Framing()))
    kept = Counter(draft.request.probe for draft in drafts)
    dropped = {kind: {fault.value: number for fault, number in found.most_common()} for kind, found in faults.items()}
    return Drafted({kind: Tally(kept[kind], dropped[kind]) for kind in sorted(dropped)})
