"""A digest of what the solver is given. A patch is stale exactly when this changes."""

import hashlib
import json
from typing import TYPE_CHECKING, Any

from cskspec.spec.entry import Entry, Framing

if TYPE_CHECKING:
    from cskspec.spec.program import Program

_PLAIN = Framing()


def solver_digest(program: "Program") -> str:
    """Whatever is at its default is left out, so that a release which adds a setting changes no digest."""
    framings: dict[Framing, int] = {_PLAIN: 0}  # numbered, since a long system prompt may serve every entry
    given: dict[str, Any] = {
        "fix": [_essence(entry, framings) for entry in program.fix],
        "keep": [_essence(entry, framings) for entry in (*program.keep, *program.inherited)],
        "framings": [
            {name: value for name, value in framing._asdict().items() if value != getattr(_PLAIN, name)}
            for framing in framings
        ],
        "edit": program.edit.model_dump(mode="json", exclude_defaults=True, exclude={"statistics_text", "editor"}),
        "statistics_text": program.statistics_text,
    }
    if program.editor:
        given["editor"] = program.editor.checksum
    if program.stack:
        given["base"] = program.stack
    if family := program.model.family:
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
