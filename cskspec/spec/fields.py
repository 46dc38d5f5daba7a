"""What the sections of a spec are made of.

Python callers are held to the exact types. The readers hand over every scalar as the text that was typed and validate
with `strict=False`, so it is the field, never the look of the text, that decides whether `3.10` is a number.
"""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints
from pydantic_core import PydanticCustomError

from cskspec.spec.limits import MAX_ITEMS, MAX_TEXT_LENGTH

T = TypeVar("T")


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


def invalid(code: str, message: str, hint: str, key: str | None = None) -> PydanticCustomError:
    """What a validator raises. It becomes a diagnostic, placed at `key` if that is given."""
    return PydanticCustomError(code, "{message}", {"hint": hint, "key": key, "message": message})


def listed(value: Any) -> Any:
    return (value,) if isinstance(value, str) else () if value is None else value


_TRUTH = dict.fromkeys(("true", "yes", "1", "1.0"), True) | dict.fromkeys(("false", "no", "0", "0.0"), False)


def read_truth(value: Any) -> Any:
    """A truth value for any of its usual spellings. Anything else is left for the field to refuse."""
    return _TRUTH.get(value.strip().lower(), value) if isinstance(value, str) else value


MaybeBlank = Annotated[str, StringConstraints(max_length=MAX_TEXT_LENGTH)]
Text = Annotated[
    str, StringConstraints(max_length=MAX_TEXT_LENGTH, pattern=r"[^\s\x1c-\x1f]")
]  # as `str.strip` sees it
Many = Annotated[tuple[T, ...], Field(strict=False)]  # a list will do
Several = Annotated[Many[T], Field(max_length=MAX_ITEMS)]
Texts = Annotated[Several[Text], BeforeValidator(listed)]  # and so will one text
Truth = Annotated[bool, Field(strict=True), BeforeValidator(read_truth)]

# Keys whose values are always the user's own words: a bare `null` is that word, and the DSL always quotes them.
WORDING_KEYS = frozenset({"statement", "prompt", "answer", "rival", "choices", "also", "content"})


def topic_under(topic: str, key: str) -> str:
    """The key that decides how a value is spelled: its own, unless a parent decides for all its children."""
    return topic if topic in ("edit", "require", "columns") else key
