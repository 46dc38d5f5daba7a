"""A patch as a PEFT LoRA adapter."""

import json
from os import PathLike
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from cskspec.errors import Diagnostic, SpecError
from cskspec.patch.header import Module, read_checked, require_passed
from cskspec.patch.matrices import Change, Matrix, read_change
from cskspec.storage.files import new_folder

VLLM_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)  # the values of its `max_lora_rank`


def export(patch: str | PathLike[str], output: str | PathLike[str], *, force: bool = False) -> list[Diagnostic]:
    """Write the adapter's folder, and give any warnings. The change is never cut down to fit a rank."""
    patch, output = Path(patch), Path(output)
    header, layout = read_checked(patch)
    if not force:
        require_passed(header, patch)
    if not header.modules:
        message = f"{patch} changes nothing, and an adapter must change something"
        raise SpecError(Diagnostic("patch-empty", message, "Serve the base model as it is."))

    # One rank for all, because vLLM ignores PEFT's ranks and scales for single modules.
    rank = next((rank for rank in VLLM_RANKS if rank >= header.rank), header.rank)
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "r": rank,
        "lora_alpha": rank,  # PEFT scales the change by lora_alpha / r
        "target_modules": [module.name for module in header.modules],
        "fan_in_fan_out": any(module.transposed for module in header.modules),
        "bias": "none",
        "inference_mode": True,
    }
    with new_folder(output) as folder:
        tensors = {
            f"base_model.model.{module.name}.{name}.weight": np.ascontiguousarray(factor)
            for module in header.modules
            for name, factor in _lora_factors(module, read_change(module, layout), rank).items()
        }
        save_file(tensors, folder / "adapter_model.safetensors", {"format": "pt"})
        (folder / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")

    if rank in VLLM_RANKS:
        return []
    message = f"the adapter has rank {rank}: PEFT loads it, but vLLM stops at {VLLM_RANKS[-1]}"
    hint = "For vLLM, serve the folder that `cskspec apply` writes, or compile with a lower `rank`."
    return [Diagnostic("rank-too-high", message, hint, severity="warning")]


def _lora_factors(module: Module, change: Change, rank: int) -> dict[str, Matrix]:
    """A is [rank, in] and B is [out, rank], whatever the layout of the weight. Zeros fill the rank."""
    left, right = _factorised(change[0], module.rank) if module.dense else change
    b, a = (right.T, left.T) if module.transposed else (left, right)
    padding = (0, rank - len(a))
    return {"lora_A": np.pad(a, (padding, (0, 0))), "lora_B": np.pad(b, ((0, 0), padding))}


def _factorised(dense: Matrix, rank: int) -> Change:
    """Recover factors for a change that is known to have at most this rank."""
    rows, columns = dense.shape
    if rank >= min(rows, columns):  # as after fine-tuning
        identity = np.eye(min(rows, columns), dtype=dense.dtype)
        return (identity, dense) if rows <= columns else (dense, identity)
    left, values, right = np.linalg.svd(dense, full_matrices=False)
    return left[:, :rank] * values[:rank], right[:rank]
