"""`studio`: answer the questions, then serve the page on loopback."""

import os
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path

import cskspec
from cskspec.commands.extra import require_studio
from cskspec.errors import Diagnostic, RunError
from cskspec.spec import Task
from cskspec.storage.files import require_writable
from cskspec.studio import FOLDER, PORT

LOOPBACK = "127.0.0.1"


@contextmanager
def open_studio(
    model: str | PathLike[str] | None = None,
    data: str | PathLike[str] | None = None,
    *,
    knowledge: str | PathLike[str] | None = None,
    vectors: str | PathLike[str] | None = None,
    task: Task | None = None,
    patch: str | PathLike[str] | None = None,
    editor: str | PathLike[str] | None = None,
    folder: str | PathLike[str] = FOLDER,
    port: int = PORT,
    device: str | None = None,
) -> Iterator[str]:
    """Serve the studio for the length of a `with` block, which is given its address. Port 0 takes any that is free."""
    require_studio("starlette", "uvicorn", "bokeh")
    from cskspec.studio.bookmarks import Bookmarks
    from cskspec.studio.server import serving
    from cskspec.studio.session import Session

    folder = Path(folder)
    require_writable(folder)
    bookmarks = Bookmarks(folder)
    bookmarks.read()  # a damaged file is refused before the long work
    with (
        _listening(port) as listener,
        cskspec.analyse(model, data, knowledge=knowledge, vectors=vectors, task=task, device=device) as base,
    ):
        if editor is not None:
            from cskspec.solve.mend.file import editor_header  # imports torch

            editor_header(Path(editor), base.checkpoint)  # or the first compile would be the first to refuse it
        patched = None if patch is None else base.patched(Path(patch))
        session = Session(base, patched, bookmarks, folder, None if editor is None else Path(editor), device)
        # The session ends first, which stops the work that requests may be waiting for.
        with serving(session, listener), closing(session):
            yield f"http://{LOOPBACK}:{listener.getsockname()[1]}/"


def _listening(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else "there is no such port"
        hint = "Choose another with --port, or any that is free with --port 0."
        raise RunError(Diagnostic("port-unavailable", f"cannot listen on port {port}: {reason}", hint)) from None
    # Connections inherit this. Without it each reply's body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
