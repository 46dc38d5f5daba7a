"""A patch, or a stack of them, as a PEFT LoRA adapter."""

import json
from collections.abc import Iterator, Sequence
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import save_file

from cskspec.errors import Diagnostic, SpecError
from cskspec.patch.header import Module, require_passed
from cskspec.patch.matrices import Change, Matrix, dense, read_change
from cskspec.patch.stack import Step, require_chain, wrong_base
from cskspec.storage.files import new_folder
from cskspec.storage.layout import Layout

VLLM_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)  # the values of its `max_lora_rank`
_T5_BLOCKS = ("encoder.block.", "decoder.block.")


class Term(NamedTuple):
    """One patch's part in the change to a matrix."""

    module: Module
    layout: Layout


def export(
    patches: Sequence[str | PathLike[str]] | str | PathLike[str], output: str | PathLike[str], *, force: bool = False
) -> list[Diagnostic]:
    """Write one adapter for a patch or a stack, and give any warnings. The change is never cut down to fit a rank."""
    steps = [Step.read(Path(patch)) for patch in ([patches] if isinstance(patches, str | PathLike) else patches)]
    require_chain(steps)
    terms: dict[str, list[Term]] = {}
    for step in steps:
        if not force:
            require_passed(step.header, step.path)
        for module in step.header.modules:
            terms.setdefault(module.name, []).append(Term(module, step.layout))
            if module.shape != terms[module.name][0].module.shape:
                raise wrong_base(step, f"its {module.weight_name} has another shape than in the patches before it")
    if not terms:
        message = f"nothing is changed by {', '.join(str(step.path) for step in steps)}, so there is no adapter"
        raise SpecError(Diagnostic("patch-empty", message, "Serve the base model as it is."))

    # One rank for all, because vLLM ignores PEFT's ranks and scales for single modules.
    needed = max(map(_rank_of, terms.values()))
    rank = next((rank for rank in VLLM_RANKS if rank >= needed), needed)
    config = {
        "peft_type": "LORA",
        "task_type": "SEQ_2_SEQ_LM" if next(iter(terms)).startswith(_T5_BLOCKS) else "CAUSAL_LM",
        "r": rank,
        "lora_alpha": rank,  # PEFT scales the change by lora_alpha / r
        "target_modules": list(terms),
        "fan_in_fan_out": any(first.module.transposed for first, *_ in terms.values()),
        "bias": "none",
        "inference_mode": True,
    }
    with new_folder(Path(output)) as folder:
        tensors = {
            f"base_model.model.{module}.{name}.weight": np.ascontiguousarray(factor)
            for module, parts in terms.items()
            for name, factor in _lora_factors(parts, rank).items()
        }
        save_file(tensors, folder / "adapter_model.safetensors", {"format": "pt"})
        (folder / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")

    return list(_warnings(steps[0], rank))


def _warnings(first: Step, rank: int) -> Iterator[Diagnostic]:
    if first.header.stack:
        message = f"{first.path} builds on earlier patches, so the adapter is for a model that holds them"
        hint = "For an adapter on the original model, name all the patches in order."
        yield Diagnostic("adapter-needs-base", message, hint, severity="warning")
    if rank not in VLLM_RANKS:
        message = f"the adapter has rank {rank}: PEFT loads it, but vLLM stops at {VLLM_RANKS[-1]}"
        hint = "For vLLM, serve the folder that `cskspec apply` writes, or compile with a lower `rank`."
        yield Diagnostic("rank-too-high", message, hint, severity="warning")


def _rank_of(terms: Sequence[Term]) -> int:
    return min(sum(term.module.rank for term in terms), *terms[0].module.shape)


def _lora_factors(terms: Sequence[Term], rank: int) -> dict[str, Matrix]:
    """A is [rank, in] and B is [out, rank], whatever the layout of the weight. Zeros fill the rank."""
    left, right = _sum_as_factors(terms)
    b, a = (right.T, left.T) if terms[0].module.transposed else (left, right)
    padding = (0, rank - len(a))
    return {"lora_A": np.pad(a, (padding, (0, 0))), "lora_B": np.pad(b, ((0, 0), padding))}


def _sum_as_factors(terms: Sequence[Term]) -> Change:
    changes, rank = [read_change(*term) for term in terms], _rank_of(terms)
    if rank == min(terms[0].module.shape) or any(term.module.dense for term in terms):
        return _factorised(reduce(np.add, map(dense, changes)), rank)
    return np.hstack([left for left, _ in changes]), np.vstack([right for _, right in changes])


def _factorised(change: Matrix, rank: int) -> Change:
    """Recover factors for a change that is known to have at most this rank."""
    rows, columns = change.shape
    if rank >= min(rows, columns):  # as after fine-tuning
        identity = np.eye(min(rows, columns), dtype=change.dtype)
        return (identity, change) if rows <= columns else (change, identity)
    left, values, right = np.linalg.svd(change, full_matrices=False)
    return left[:, :rank] * values[:rank], right[:rank]
