"""Patches in order, and all that their headers can tell about that order. It needs neither the model nor numpy."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.patch.header import Header, Module, read_checked
from cskspec.storage.fingerprint import bare_name
from cskspec.storage.layout import Layout


class Step(NamedTuple):
    """A patch in a stack. Its tensors stay on disk until they are needed."""

    path: Path
    header: Header
    layout: Layout
    named_at: Location | None = None  # in a spec

    @classmethod
    def read(cls, path: Path, named_at: Location | None = None) -> Self:
        return cls(path, *read_checked(path), named_at)

    @property
    def modules(self) -> dict[str, Module]:
        """By the names that a checkpoint gives its tensors."""
        return {bare_name(module.weight_name): module for module in self.header.modules}


def require_chain(steps: Sequence[Step]) -> None:
    """Refuse a list that is a stack on no model. Any leading patches may be absent, since the model may hold them."""
    names = tuple(step.header.name for step in steps)
    for index, step in enumerate(steps):
        if names[index] in names[:index]:
            raise repeated(step, "is given twice")
    for index, step in enumerate(steps):
        before, stack = names[:index], step.header.stack
        if needed := [later for later in steps[index + 1 :] if later.header.name in stack]:
            raise out_of_order(step, needed[0])
        # A patch that was compiled on an applied folder lists none of the patches in that folder.
        differs = any(given != listed for given, listed in zip(reversed(before), reversed(stack), strict=False))
        if differs or any(each.header.modules and each.header.base == step.header.base for each in steps[:index]):
            raise wrong_base(step, "it was not compiled on top of the patches that are named before it")


def repeated(step: Step, how: str) -> SpecError:
    return SpecError(Diagnostic("patch-already-applied", f"{step.path} {how}", "Leave it out.", step.named_at))


def out_of_order(step: Step, needed: Step) -> SpecError:
    hint = "Give the patches in the order in which they were compiled."
    return SpecError(Diagnostic("wrong-order", f"{needed.path} must come before {step.path}", hint, step.named_at))


def wrong_base(step: Step, reason: str) -> SpecError:
    hint = (
        "Name the model of the patch's spec and, in order, every patch under that spec's `base`. "
        "If one of those has changed, compile the spec again."
    )
    return SpecError(Diagnostic("wrong-base", f"{step.path} is for another model: {reason}", hint, step.named_at))
