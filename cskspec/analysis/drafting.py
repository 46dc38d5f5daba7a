"""Chosen questions as a spec."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from cskspec.analysis.material import Material
from cskspec.errors import Diagnostic, SpecError
from cskspec.questions import Question, ground
from cskspec.spec import DataFile, Edit, Item, ModelRef, Spec, write_spec
from cskspec.spec.repeats import key_of
from cskspec.storage.checkpoint import Checkpoint
from cskspec.storage.files import replacing

SPEC_FILE, TEST_FILE = "spec.yaml", "others.jsonl"


@dataclass(frozen=True)
class DraftSpec:
    folder: Path  # which its paths are relative to
    files: dict[str, str]  # by name

    @property
    def text(self) -> str:
        return self.files[SPEC_FILE]

    def write(self) -> Path:
        """Put the files in the folder, in place of any with their names, and give the spec's path."""
        with ExitStack() as files:
            for name, text in self.files.items():
                files.enter_context(replacing(self.folder / name)).write_bytes(text.encode())
        return self.folder / SPEC_FILE


def draft_spec(
    material: Material,
    checkpoint: Checkpoint,
    folder: Path,
    fix: Sequence[Question],
    keep: Sequence[Question],
    test: Sequence[Question],
    edit: Edit,
) -> DraftSpec:
    if not fix:
        raise SpecError(Diagnostic("nothing-to-fix", "no question was chosen", "Choose some of the model's mistakes."))

    def items(questions: Iterable[Question]) -> tuple[Item, ...]:
        return tuple(each.to_item(ground(each, material.knowledge, limit=0).span) for each in questions)

    held_out = _unseen(test, [*fix, *keep], lambda question: key_of(material.entry(question)))
    spec = Spec(
        model=ModelRef(name=_name_from(folder, checkpoint)),
        task=material.task,
        fix=items(fix),
        keep=items(keep),
        test=(DataFile(file=TEST_FILE),) if held_out else (),
        edit=edit,
    )
    files = {SPEC_FILE: write_spec(spec, "yaml")}
    if held_out:
        files[TEST_FILE] = "".join(f"{json.dumps(each.to_row(), ensure_ascii=False)}\n" for each in held_out)
    return DraftSpec(folder, files)


def _unseen(test: Sequence[Question], given: Sequence[Question], key: Callable[[Question], object]) -> list[Question]:
    """Without those that the solver is given, and those to which the data gives two answers."""
    keys = list(map(key, test))
    times = Counter([*keys, *map(key, given)])
    return [question for question, own in zip(test, keys, strict=True) if times[own] == 1]


def path_from(folder: Path, path: Path) -> str:
    """As a spec in `folder` names it. The dot keeps it from being taken for a hub id."""
    relative = Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    return relative if relative.startswith("..") else f"./{relative}"


def _name_from(folder: Path, checkpoint: Checkpoint) -> str:
    is_local = Path(checkpoint.name).expanduser().is_dir()
    return path_from(folder, checkpoint.folder) if is_local else checkpoint.name
