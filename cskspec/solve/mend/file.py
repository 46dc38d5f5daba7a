"""An editor as a safetensors file, which names the model that it was trained for."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from cskspec.engine.model import Model
from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.solve.mend.editor import Editor, mlp_shapes
from cskspec.spec.files import HashedFile, hashed
from cskspec.storage.files import replacing
from cskspec.storage.layout import read_layout

METADATA_KEY = "cskspec.editor"
MAX_RANK = 4096


class _Header(BaseModel):
    version: Literal[1] = 1
    base: str  # the model's fingerprint
    rank: Annotated[int, Field(ge=1, le=MAX_RANK)]


def write_editor(path: Path, editor: Editor, model: Model) -> None:
    header = _Header(base=model.checkpoint.fingerprint, rank=editor.rank)
    with replacing(path) as temporary:
        tensors = {name: tensor.cpu() for name, tensor in editor.state_dict().items()}
        save_file(tensors, temporary, {METADATA_KEY: header.model_dump_json()})


def read_editor(file: HashedFile, model: Model, named_at: Location) -> Editor:
    """An editor for a model also serves a stack of patches on that model."""

    def refuse(code: str, problem: str) -> SpecError:
        hint = "Train an editor for this model with `cskspec mend`."
        return SpecError(Diagnostic(code, f"{file.path} {problem}", hint, named_at))

    try:
        header = _Header.model_validate_json(read_layout(file.path).metadata[METADATA_KEY])
        if header.base not in (model.checkpoint.fingerprint, model.checkpoint.root.fingerprint):
            raise refuse("wrong-editor", f"was trained for another model than {model.checkpoint.name}")
        editor = Editor(mlp_shapes(model.fast), header.rank)
        editor.load_state_dict(tensors := load_file(file.path))
    except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
        raise refuse("not-an-editor", "is damaged, or is not an editor's file") from error
    if hashed(file.path, named_at) != file:  # or the patch's digest would name another editor
        raise refuse("not-an-editor", "changed after the spec was read")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise refuse("not-an-editor", "holds numbers that are not finite")
    return editor.requires_grad_(False).to(model.fast.device)
