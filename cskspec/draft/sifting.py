"""From many replies to a few drafts: each text once, the ones that the model gave most often first."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from cskspec.draft.reading import Fault, read
from cskspec.draft.requests import REASONING, Request
from cskspec.spec.entry import Entry


class Draft(NamedTuple):
    request: Request
    text: str

    @property
    def label(self) -> bool | None:
        """With no label and no answers, an entry wants whatever the base model says."""
        if self.request.probe == REASONING:
            return True
        return self.request.source.label if self.request.is_affected else None

    @property
    def answers(self) -> tuple[str, ...]:
        return self.request.source.answers if self.request.is_affected else ()


def sift(
    requests: Sequence[Request], replies: Sequence[Sequence[str | None]], entries: Iterable[Entry], count: int
) -> tuple[list[Draft], dict[str, Counter[Fault]]]:
    """Up to `count` drafts of each kind for each entry, none of them among `entries`; and the faults, by kind."""
    faults: dict[str, Counter[Fault]] = {request.probe: Counter() for request in requests}
    groups: dict[Hashable, list[Draft]] = defaultdict(list)
    wants: dict[str, set[Hashable]] = defaultdict(set)
    for request, drawn in zip(requests, replies, strict=True):
        for text in (text for reply in drawn for text in read(request, reply)):
            if isinstance(text, Fault):
                faults[request.probe][text] += 1
            else:
                draft = Draft(request, text)
                groups[id(request.source), request.probe].append(draft)
                wants[_key(text)].add((draft.label, draft.answers))

    clashing = {_key(each.text) for entry in entries for each in (entry, *entry.also)}
    clashing.update(key for key, wanted in wants.items() if len(wanted) > 1)
    kept: dict[str, Draft] = {}
    for group in groups.values():
        votes, full = Counter(_key(draft.text) for draft in group), len(kept) + count
        for draft in sorted(group, key=lambda draft: -votes[_key(draft.text)]):
            if (key := _key(draft.text)) in clashing or key in kept:
                faults[draft.request.probe][Fault.CLASHING if key in clashing else Fault.REPEATED] += 1
            elif len(kept) < full:
                kept[key] = draft
    return list(kept.values()), faults


def _key(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")
