"""An editor as a safetensors file, which names the model that it was trained for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from cskspec.engine.model import Model
from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.solve.mend.editor import Editor, mlp_shapes
from cskspec.spec.files import HashedFile, hashed
from cskspec.storage.checkpoint import Checkpoint
from cskspec.storage.files import new_file
from cskspec.storage.layout import read_layout

METADATA_KEY = "cskspec.editor"
MAX_RANK = 4096


class Header(BaseModel):
    version: Literal[1] = 1
    base: str  # the model's fingerprint
    rank: Annotated[int, Field(ge=1, le=MAX_RANK)]


def write_editor(path: Path, editor: Editor, model: Model) -> None:
    header = Header(base=model.checkpoint.fingerprint, rank=editor.rank)
    with new_file(path) as temporary:
        tensors = {name: tensor.cpu() for name, tensor in editor.state_dict().items()}
        save_file(tensors, temporary, {METADATA_KEY: header.model_dump_json()})


def read_editor(file: HashedFile, model: Model, named_at: Location) -> Editor:
    header = editor_header(file.path, model.checkpoint, named_at)
    with _reading(file.path, named_at):
        editor = Editor(mlp_shapes(model.fast), header.rank)
        editor.load_state_dict(tensors := load_file(file.path))
    if hashed(file.path, named_at) != file:  # or the patch's digest would name another editor
        raise _refusal("not-an-editor", f"{file.path} changed after the spec was read", named_at)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise _refusal("not-an-editor", f"{file.path} holds numbers that are not finite", named_at)
    return editor.requires_grad_(False).to(model.fast.device)


def editor_header(path: Path, checkpoint: Checkpoint, named_at: Location | None = None) -> Header:
    """Refuses another model's editor. An editor for a model also serves a stack of patches on that model."""
    with _reading(path, named_at):
        header = Header.model_validate_json(read_layout(path).metadata[METADATA_KEY])
    if header.base not in (checkpoint.fingerprint, checkpoint.root.fingerprint):
        raise _refusal("wrong-editor", f"{path} was trained for another model than {checkpoint.name}", named_at)
    return header


@contextmanager
def _reading(path: Path, named_at: Location | None) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise _refusal("file-not-found", f"{path} does not exist", named_at) from None
    except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
        raise _refusal("not-an-editor", f"{path} is damaged, or is not an editor's file", named_at) from error


def _refusal(code: str, message: str, named_at: Location | None) -> SpecError:
    return SpecError(Diagnostic(code, message, "Train an editor for this model with `cskspec mend`.", named_at))
