"""Atomic writes: the work is done under a hidden name beside its destination, then renamed."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from cskspec.errors import Diagnostic, RunError

TURN_FILE = ".cskspec-turn"  # it stays, since removing a lock's file lets two processes hold it


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a file to write, which takes the place of `path` if the block ends well."""
    with _writing(path):
        destination = path.resolve()  # through a link, so that the link stays one
        if destination.exists() and not destination.is_file():
            raise _occupied(f"{path} exists and is not an ordinary file")
        temporary = _hidden_beside(destination)
        try:
            temporary.touch(exist_ok=False)
            mode = (destination if destination.exists() else temporary).stat().st_mode
            yield temporary
            temporary.chmod(mode)  # safetensors makes its files private, whatever the umask
            temporary.replace(destination)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Give a folder to fill, which becomes `path` if the block ends well. `path` must be absent or empty."""
    with _writing(path):
        destination = path.resolve()
        require_vacant(path)
        temporary = _hidden_beside(destination)
        try:
            temporary.mkdir()
            yield temporary
            file_mode = temporary.stat().st_mode & 0o666
            for file in temporary.rglob("*"):
                if file.is_file() and not file.is_symlink():
                    file.chmod(file_mode)
            require_vacant(path)
            if destination.exists():
                destination.rmdir()  # which the system refuses if a file has appeared since the check
            temporary.rename(destination)
        finally:
            shutil.rmtree(temporary, ignore_errors=True)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Wait until no other process is in such a block for this folder."""
    from filelock import FileLock  # slow to import

    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / TURN_FILE):
            yield


def require_vacant(path: Path) -> None:
    """Refuse a place where `new_folder` would, so that a command can do so before its long work."""
    with _writing(path):
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise _occupied(f"{path} exists and is not an empty folder")


def _hidden_beside(destination: Path) -> Path:
    destination.parent.mkdir(parents=True, exist_ok=True)
    return destination.with_name(f".cskspec-{secrets.token_hex(8)}.partial")


def _occupied(message: str) -> RunError:
    return RunError(Diagnostic("output-exists", message, "Choose another output, or move this one away first."))


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:  # safetensors reports a full disk in its own type
        reason = getattr(error, "strerror", None) or error
        hint = "Check that the disk has room and that you may write there."
        raise RunError(Diagnostic("cannot-write", f"could not write {path}: {reason}", hint)) from error
