"""A copy of a checkpoint with some tensors replaced. The rest is copied while the new ones are being worked out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from cskspec.progress import Advance
from cskspec.storage.checkpoint import Checkpoint
from cskspec.storage.layout import StoredTensor, read_chunks


@contextmanager
def copying(
    checkpoint: Checkpoint, folder: Path, replaced: Sequence[StoredTensor], advance: Advance
) -> Iterator[Callable[[StoredTensor, memoryview], None]]:
    """Give the function that writes a tensor of `replaced`; each must be written.

    `advance` counts up to one, and is called from two threads.
    """
    copies = {file: folder / file.relative_to(checkpoint.folder) for file in checkpoint.files}
    total = sum(file.stat().st_size for file in copies)
    for copy in copies.values():
        copy.parent.mkdir(exist_ok=True)
        copy.touch()
    stopped = Event()

    def write(file: Path, start: int, chunks: Iterable[bytes | memoryview]) -> None:
        with copies[file].open("r+b") as stream:
            stream.seek(start)
            for chunk in chunks:
                if stopped.is_set():
                    return
                advance(stream.write(chunk) / total)

    def copy_the_rest() -> None:
        for file in copies:
            for start, end in _spans_around(replaced, file):
                write(file, start, read_chunks(file, start, end))

    with ThreadPoolExecutor(max_workers=1) as background:
        try:
            rest = background.submit(copy_the_rest)
            yield lambda tensor, content: write(tensor.file, tensor.start, [content])
            rest.result()
        finally:
            stopped.set()  # so that an error or Ctrl-C does not wait for gigabytes


def _spans_around(tensors: Sequence[StoredTensor], file: Path) -> Iterator[tuple[int, int]]:
    position = 0
    for start, end in sorted((tensor.start, tensor.end) for tensor in tensors if tensor.file == file):
        yield position, start
        position = end
    yield position, file.stat().st_size
