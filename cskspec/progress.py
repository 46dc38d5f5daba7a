"""Passes announce long work here. Nothing is drawn unless a caller has installed a display."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[float], None]
Display = Callable[[str, float], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def track(description: str | None, total: float) -> AbstractContextManager[Advance]:
    """Open a task of `total` units, and give the function that counts units as done. Tasks may nest.

    A task with no description is part of a larger one, and is not shown.
    """
    display = _display.get()
    return display(description, total) if display and description else nullcontext(lambda _units: None)


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
