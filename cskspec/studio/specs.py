"""Each spec that is saved gets a numbered folder, so that none is written over: nor its patch, nor a user's changes."""

from collections.abc import Callable, Mapping
from pathlib import Path

from cskspec.analysis import DraftSpec
from cskspec.storage.files import sole_writer

Drafter = Callable[[Path], DraftSpec]  # gives the spec as it would stand in a folder


def place(drafter: Drafter, home: Path) -> tuple[DraftSpec, Path]:
    """The spec, in the folder that holds it already or else in a new one. Nothing is written."""
    numbers = [int(number) for each in home.glob("spec-*") if (number := each.name.removeprefix("spec-")).isdecimal()]
    fresh = home / f"spec-{max(numbers, default=0) + 1}"
    draft = drafter(fresh)  # its paths are relative, and so the same in each of these folders
    same = next((folder for number in numbers if _holds(folder := home / f"spec-{number}", draft.files)), None)
    return (drafter(same), same) if same else (draft, fresh)


def save(drafter: Drafter, home: Path) -> Path:
    """Give the spec's path."""
    with sole_writer(home):
        return place(drafter, home)[0].write()


def _holds(folder: Path, files: Mapping[str, str]) -> bool:
    """A compile would write through a link, so a folder that has one is not used again."""
    try:
        if any(path.is_symlink() for path in (folder, *folder.iterdir())):
            return False
        return all((folder / name).read_bytes() == text.encode() for name, text in files.items())
    except OSError:
        return False
