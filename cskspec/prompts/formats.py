"""How a question and its choices are written for a model that was trained on one way of writing them."""

import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import PurePath

from cskspec.engine.model import Model
from cskspec.spec.entry import Framing, QuestionFormat

TEMPLATE, TRUE_LABEL, FALSE_LABEL = "{statement}:", " True", " False"


@dataclass(frozen=True)
class Format:
    statements: Framing  # the template and the labels, where neither the spec nor the model gives its own
    listing: Callable[[Sequence[str]], str]  # of the choices, which follows the question
    lower_case: bool = False

    def cased(self, text: str) -> str:
        """Of the same length, so that the roles stay where they are. Only U+0130 would grow."""
        return text.replace("\u0130", "I").lower() if self.lower_case else text


def _flan(choices: Sequence[str]) -> str:
    return "\nOPTIONS:" + "".join(f"\n- {choice}" for choice in choices)


def _unifiedqa(choices: Sequence[str]) -> str:
    """The separator is a backslash and an n, not a new line."""
    lettered = zip(cycle(string.ascii_uppercase), choices)
    return " \\n" + "".join(f" ({letter}) {choice}" for letter, choice in lettered)


FORMATS: dict[QuestionFormat, Format] = {
    "plain": Format(Framing(TEMPLATE, TRUE_LABEL, FALSE_LABEL), lambda _: ""),
    "flan": Format(Framing("{statement}\nIs that true? Answer yes or no.", " yes", " no"), _flan),
    "unifiedqa": Format(Framing("{statement}?" + _unifiedqa(["yes", "no"]), " yes", " no"), _unifiedqa, True),
}


def usual_format(model: Model) -> QuestionFormat:
    """What `auto` means. UnifiedQA's config is that of the T5 it was trained from, so only a name tells them apart."""
    if not model.family.encoder:
        return "plain"
    names = model.checkpoint.name, model.checkpoint.origin, str(model.checkpoint.config.get("_name_or_path"))
    return "unifiedqa" if any("unifiedqa" in PurePath(name).name.lower() for name in names) else "flan"
