"""A `patch.lock` back to the statements that its patch stands for."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.report.lock import sealed
from cskspec.spec.document import Map, Seq
from cskspec.spec.entry import ROLES, Entry, Framing, Kind
from cskspec.spec.files import read_text
from cskspec.spec.lowering import frame, lower
from cskspec.spec.roles import RoleError, find_roles
from cskspec.spec.schema import DataFile, Item, Task
from cskspec.spec.yaml_reader import read_yaml

_HINT = "Put back the lock that was written with the patch, or compile the patch's spec again."


def read_lock(patch: Path, digest: str, base: str, named_at: Location) -> list[Entry]:
    """From the lock beside `patch`, whose header gives `digest` and `base`. Each is an inherited `keep` entry."""
    path = patch.with_suffix(".lock")

    def refuse(code: str, problem: str) -> SpecError:
        return SpecError(Diagnostic(code, f"{path} {problem}", _HINT, named_at))

    if not path.exists():
        raise refuse("lock-missing", f"is missing, and only it says what {patch.name} stands for")
    text = read_text(path, named_at)
    if sealed(text.rpartition("\nchecksum: ")[0]).rstrip() != text.rstrip():
        raise refuse("lock-damaged", "has been changed since it was written")
    try:
        lock = read_yaml(text, str(path)).root
        if (lock["digest"], lock["base"]) != (digest, base):
            raise refuse("wrong-lock", f"is the lock of another patch than {patch}")
        tasks = lock.get("tasks", {}).items()
        framings = {number: frame(Task.model_validate(task, strict=False), Framing()) for number, task in tasks}
        return [entry for section in ("fix", "keep") for entry in _entries(lock.get(section), framings, str(path))]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise refuse("lock-damaged", "is not laid out as this release lays out a lock") from None


def _entries(listed: Seq | None, framings: dict[str, Framing], file: str) -> list[Entry]:
    if not listed:
        return []
    return [
        replace(
            _entry(said, framings, Location(file, *place[:2])), also=tuple(_entries(said.get("also"), framings, file))
        )
        for said, place in zip(listed, listed.places, strict=True)
    ]


def _entry(said: Map, framings: dict[str, Framing], location: Location) -> Entry:
    [kind] = said.keys() & get_args(Kind)
    fields: dict[str, Any] = {key: said[key] for key in ("label", "answer", "choices", "match") if key in said}
    item = Item.model_validate(fields | {"statement" if kind == "statement" else "prompt": said[kind]}, strict=False)
    framing = framings[said["task"]] if "task" in said else Framing()
    # As a row of a file, whose brackets are literal.
    entry = lower(item, "keep", framing, lambda *_: location, DataFile.model_construct(file=location.file))
    words = {role: word for role in ROLES if (word := said.get("roles", {}).get(role))}
    with suppress(RoleError):  # brackets can mark part of a word. An entry without roles gets them found
        entry = replace(entry, roles=find_roles(entry.text, words))
    return replace(entry, inherited=True)
