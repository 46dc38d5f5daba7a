"""`model.family`: where a decoder that is not in the table of families keeps its parts."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, model_validator

from cskspec.spec.fields import Section, Several, Text, invalid, listed


def _is_module_name(name: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*", name, re.ASCII):
        hint = "Write it as `named_modules()` does, such as model.layers or mlp.down_proj."
        raise invalid("bad-value", f"{name!r} is not the name of a module", hint)
    return name


ModuleName = Annotated[Text, AfterValidator(_is_module_name)]


class FamilyDescription(Section):
    """Where a decoder of the usual shape keeps its parts, by the names that `named_modules()` gives them."""

    blocks: ModuleName
    """The list of blocks, such as `model.layers`."""
    exit: Annotated[Several[ModuleName], BeforeValidator(listed)]
    """What stands between the last block and the head, in order, such as `model.norm`."""
    attention: ModuleName
    """Inside a block: the attention, such as `self_attn`."""
    projection: ModuleName
    """Inside a block: the MLP's output matrix, which is what gets edited, such as `mlp.down_proj`."""
    mlp: ModuleName | None = None
    """Inside a block: the MLP. By default the module that holds `projection`, unless that is the block itself."""
    norm_after: ModuleName | None = None
    """Inside a block: an RMS norm between `projection` and the residual stream, if there is one."""

    @model_validator(mode="before")
    @classmethod
    def _find_mlp(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("mlp") is None and isinstance(given.get("projection"), str):
            return given | {"mlp": given["projection"].rpartition(".")[0] or None}
        return given
