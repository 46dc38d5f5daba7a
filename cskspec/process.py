"""Settings of the whole process. They are a program's to choose, so the command line does and the API never."""

import ctypes
import os
import platform
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h


def keep_freed_memory() -> None:
    """Have glibc reuse what tensors free. By default it hands that back, and the next batch faults every page in.

    It cannot be undone.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 2**30)
        mallopt(_M_MMAP_MAX, 0)


def share_cores() -> None:
    """Before torch is imported. An analysis runs beside UMAP's compiler, and the studio's beside a browser too.

    By default each of torch's threads spins for milliseconds whenever another has lost its core.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")


@contextmanager
def unwinding_on_kill() -> Iterator[None]:
    """Have `kill` and `timeout` end the block as Ctrl-C does, so that unfinished files are removed."""

    def stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait
        sys.exit(128 + number)

    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
