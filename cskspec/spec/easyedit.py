"""An EasyEdit settings file for MEMIT, as a spec's `model` and `edit`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.spec.document import Document
from cskspec.spec.edit import Edit
from cskspec.spec.files import read_text
from cskspec.spec.program import only_warnings
from cskspec.spec.schema import ModelRef
from cskspec.spec.validation import explain, path_of
from cskspec.spec.yaml_reader import read_yaml

_SETTINGS = {  # ours, and EasyEdit's name for it
    "layers": "layers",
    "learning_rate": "v_lr",
    "steps": "v_num_grad_steps",
    "kl_weight": "kl_factor",
    "weight_decay": "v_weight_decay",
    "clamp": "clamp_norm_factor",
    "statistics_weight": "mom2_update_weight",
}
_TOKENS = {"subject_last": "subject", "last": "last"}
_SUPPORTED = {
    "alg_name": ["MEMIT"],
    "fact_token": list(_TOKENS),
    "layer_selection": ["all"],
    "mom2_adjustment": ["true", "True", "TRUE"],
}
_REQUIRED = ("alg_name", "model_name", "layers", "fact_token")


def read_settings(path: Path) -> tuple[ModelRef, Edit]:
    document = read_yaml(read_text(path, Location(str(path))), str(path))
    only_warnings([*document.problems, *_unsupported(document)], document.file)
    given = document.root
    settings = {ours: given[theirs] for ours, theirs in _SETTINGS.items() if theirs in given}
    settings |= {"method": "memit_csk", "token": _TOKENS[given["fact_token"]]}
    try:
        model = ModelRef.model_validate({"name": given["model_name"]}, strict=False)
        edit = Edit.model_validate(settings, strict=False)
    except ValidationError as failure:
        raise SpecError(*_in_their_names(failure, document)) from None
    if "steps" in settings:  # MEMIT's last step only measures the loss
        edit = edit.model_copy(update={"steps": max(edit.steps - 1, 1)})
    return model, edit


def _unsupported(document: Document) -> Iterator[Diagnostic]:
    given: Mapping[str, Any] = document.root
    if missing := [key for key in _REQUIRED if key not in given]:
        hint = "Name one of the files in EasyEdit's hparams/MEMIT."
        yield Diagnostic("missing-key", f"these settings lack {', '.join(missing)}", hint, Location(document.file))
    for key, supported in _SUPPORTED.items():
        if key in given and given[key] not in supported:
            message, hint = f"cskspec has nothing like this `{key}`", f"Use {supported[0]}."
            yield Diagnostic("bad-value", message, hint, document.locate([key]))


def _in_their_names(failure: ValidationError, document: Document) -> Iterator[Diagnostic]:
    for error in failure.errors(include_url=False):
        key = _SETTINGS.get(str(path_of(error)[0]), "model_name")
        error["loc"] = (key,)
        yield explain(error, Edit, document.locate([key]))
