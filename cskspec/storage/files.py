"""Atomic writes: the work is done under a hidden name beside its destination, then renamed.

Each `require_` function refuses a place where its writer would, so that a command can do so before its long work.
"""

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from safetensors import SafetensorError

from cskspec.errors import Diagnostic, RunError

TURN_FILE = ".cskspec-turn"  # it stays, since removing a lock's file lets two processes hold it


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Give a file to write, which takes the place of `path` if the block ends well. A link stays one.

    Unless it is `durable`, a power cut can leave it damaged.
    """
    with _writing(path), _staged(Path(os.path.realpath(path))) as temporary:
        yield temporary
        if durable:
            _sync(temporary)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Give a file to write, which becomes `path` if the block ends well. `path` must be absent."""
    require_absent(path)
    with replacing(path) as temporary:
        yield temporary
        require_absent(path)


def write_together(folder: Path, contents: Mapping[str, bytes | None]) -> None:
    """No file takes its place until all are written, and then they do so in order. None removes a file.

    A link is replaced, not followed: the user did not name it, and it may lead to a file of theirs or into git-annex.
    """
    with _writing(folder):
        with ExitStack() as files:
            for name, content in reversed(list(contents.items())):
                if content is not None:
                    temporary = files.enter_context(_staged(folder / name))
                    temporary.write_bytes(content)
                    _sync(temporary)
        for name, content in contents.items():
            if content is None and (folder / name).is_file():
                (folder / name).unlink()


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Give a folder to fill, which becomes `path` if the block ends well. `path` must be absent or empty."""
    require_vacant(path)
    with _writing(path):
        destination = path.resolve()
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
def scratch_folder() -> Iterator[Path]:
    with _writing("a temporary folder"):
        folder = TemporaryDirectory(prefix="cskspec-", ignore_cleanup_errors=True)
    with folder as name:
        yield Path(name)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Wait until no other process is in such a block for this folder."""
    from filelock import FileLock  # slow to import

    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / TURN_FILE):
            yield


def require_writable(folder: Path) -> None:
    """Without making anything yet."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        message = f"cannot write into {folder}: {nearest} is not a folder that you may write to"
        raise RunError(Diagnostic("cannot-write", message, "Choose another output."))


def require_absent(path: Path) -> None:
    require_writable(path.parent)
    if os.path.lexists(path):
        raise occupied(f"{path} exists")


def require_vacant(path: Path) -> None:
    with _writing(path):
        if os.path.lexists(path) and (not path.is_dir() or any(path.iterdir())):
            raise occupied(f"{path} exists and is not an empty folder")
        destination = Path(os.path.realpath(path))
        # The system will not remove the first, and removing the second would strand the user's shell.
        if os.path.ismount(destination) or destination == Path.cwd():
            message = f"{path} is a mounted volume or the working folder, so a finished folder cannot take its place"
            raise RunError(Diagnostic("cannot-write", message, f"Name a folder inside it, such as {path / 'out'}."))
        require_writable(destination.parent)


def occupied(message: str) -> RunError:
    return RunError(Diagnostic("output-exists", message, "Choose another output, or move this one away first."))


@contextmanager
def _staged(destination: Path) -> Iterator[Path]:
    if destination.exists() and not destination.is_file():
        raise occupied(f"{destination} exists and is not an ordinary file")
    temporary = _hidden_beside(destination)
    try:
        temporary.touch(exist_ok=False)
        replaced = destination.exists() and not destination.is_symlink()
        mode = (destination if replaced else temporary).stat().st_mode
        yield temporary
        temporary.chmod(mode)  # safetensors makes its files private, whatever the umask
        temporary.replace(destination)
    finally:
        temporary.unlink(missing_ok=True)


def _sync(file: Path) -> None:
    """Or the rename could reach the disk before the content. It is also when a network disk says that it is full."""
    with file.open("r+b") as stream:
        os.fsync(stream.fileno())


def _hidden_beside(destination: Path) -> Path:
    destination.parent.mkdir(parents=True, exist_ok=True)
    return destination.with_name(f".cskspec-{secrets.token_hex(8)}.partial")


@contextmanager
def _writing(place: Path | str) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:  # safetensors reports a full disk in its own type
        reason = getattr(error, "strerror", None) or error
        hint = "Check that the disk has room and that you may write there."
        raise RunError(Diagnostic("cannot-write", f"could not write {place}: {reason}", hint)) from error
