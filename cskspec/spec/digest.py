"""A digest of what the solver is given. A patch is stale exactly when this changes."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from cskspec.spec.edit import Edit
from cskspec.spec.entry import Entry, Framing
from cskspec.spec.family import FamilyDescription

_PLAIN = Framing()


def solver_digest(
    fix: Sequence[Entry],
    keep: Sequence[Entry],
    edit: Edit,
    statistics_text: str | None,
    family: FamilyDescription | None,
) -> str:
    """Whatever is at its default is left out, so that a release which adds a setting changes no digest."""
    framings: dict[Framing, int] = {_PLAIN: 0}  # numbered, since a long system prompt may serve every entry
    given: dict[str, Any] = {
        "fix": [_essence(entry, framings) for entry in fix],
        "keep": [_essence(entry, framings) for entry in keep],
        "framings": [
            {name: value for name, value in framing._asdict().items() if value != getattr(_PLAIN, name)}
            for framing in framings
        ],
        "edit": edit.model_dump(mode="json", exclude_defaults=True, exclude={"statistics_text"}),
        "statistics_text": statistics_text,
    }
    if family:
        given["family"] = family.model_dump(exclude_defaults=True)
    return hashlib.sha256(json.dumps(given, sort_keys=True, check_circular=False).encode()).hexdigest()


def _essence(entry: Entry, framings: dict[Framing, int]) -> dict[str, Any]:
    essence: dict[str, Any] = {entry.kind: entry.text, **entry.roles}  # type: ignore[dict-item]
    if entry.label is not None:
        essence["label"] = entry.label
    if entry.answers:
        essence["answers"] = entry.answers
    if entry.choices:
        essence["choices"] = entry.choices
    if entry.match != "exact":
        essence["match"] = entry.match
    if entry.token:
        essence["token"] = entry.token
    if entry.framing != _PLAIN:
        essence["framing"] = framings.setdefault(entry.framing, len(framings))
    if entry.also:
        essence["also"] = [_essence(wording, framings) for wording in entry.also]
    return essence
