"""A checkpoint, loaded."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from threading import RLock
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import logging

import cskspec
from cskspec.engine import team
from cskspec.engine.described import family_from, require_fit
from cskspec.engine.families import Family, family_of
from cskspec.engine.hardware import keep_freed_memory, search_dtype
from cskspec.engine.runner import Runner
from cskspec.errors import Diagnostic, RunError
from cskspec.spec import FamilyDescription
from cskspec.storage import cache
from cskspec.storage.checkpoint import Checkpoint

_LOADING = RLock()


@dataclass(frozen=True)
class Model:
    checkpoint: Checkpoint
    network: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    family: Family

    @cached_property
    def exact(self) -> Runner:
        """In the model's own precision. Every figure that is reported comes from this one."""
        return Runner(self.network, self.family, self.network.dtype, exact=True)

    @cached_property
    def fast(self) -> Runner:
        """In the hardware's quickest precision, for tracing and solving."""
        dtype = search_dtype(self.network.device)
        return self.exact if dtype == self.network.dtype == torch.float32 else Runner(self.network, self.family, dtype)

    @property
    def positions(self) -> int | None:
        """None where positions are relative, and have no limit."""
        return getattr(self.network.config, "max_position_embeddings", None)

    def cache_key(self, *parts: object) -> str:
        """Of something that this very code computes with the model from `parts`."""
        return self.lasting_key(cache.code(), astuple(self.family), *parts)

    def lasting_key(self, *parts: object) -> str:
        """Of something costly that stays sound when the code changes within a release."""
        precision = [str(self.network.dtype), str(self.fast.dtype), self.fast.device.type]
        return cache.key(cskspec.__version__, self.checkpoint.identity, precision, *parts)


def load_model(
    checkpoint: Checkpoint, device: torch.device, dtype: str | None = None, family: FamilyDescription | None = None
) -> Model:
    """`family` describes a model that is not of a listed one."""
    parts = family_from(family, checkpoint.config) if family else family_of(checkpoint.config.get("model_type", ""))
    kind = AutoModelForSeq2SeqLM if parts.encoder else AutoModelForCausalLM
    if device.type == "cpu":
        keep_freed_memory()
    try:
        with quiet():
            tokenizer = AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
            loaded: Any = kind.from_pretrained(
                checkpoint.folder,
                dtype=dtype or "auto",
                device_map="auto" if _needs_spreading(checkpoint, device, dtype) else device,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise _unloadable(checkpoint, str(error).partition("\n")[0]) from error
    network, loading = loaded
    if any(weight.is_meta for weight in network.parameters()):
        raise _unloadable(checkpoint, "it does not fit on the GPUs")
    if loading["missing_keys"]:  # transformers fills them with random numbers
        raise _unloadable(checkpoint, f"it lacks the tensor {min(loading['missing_keys'])}")
    if parts.encoder:
        parts = replace(parts, first=len(network.get_submodule(parts.encoder.blocks)))
    model = Model(checkpoint, network.requires_grad_(False), tokenizer, parts)
    if family:
        require_fit(network, parts, lambda: model.exact)
    return model


def _needs_spreading(checkpoint: Checkpoint, device: torch.device, dtype: str | None) -> bool:
    """Whether the model would take more than a third of its GPU, which the search needs the rest of."""
    if device.type != "cuda" or team.size() > 1 or torch.cuda.device_count() == 1:
        return False
    size = sum(
        math.prod(tensor.shape) * getattr(torch, dtype).itemsize if dtype else tensor.end - tensor.start
        for tensor in checkpoint.tensors.values()
    )
    return bool(3 * size > torch.cuda.mem_get_info(device)[0])


@contextmanager
def quiet() -> Iterator[None]:
    """Without transformers' own progress bars, which would tear ours, or its needless warning about Flan-T5's head.

    One thread at a time: while transformers loads a model it stops tying weights, for the whole process.
    """
    with _LOADING:
        enabled, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
        logging.disable_progress_bar()
        logging.set_verbosity_error()
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)
            if enabled:
                logging.enable_progress_bar()


def _unloadable(checkpoint: Checkpoint, reason: str) -> RunError:
    hint = "Check that the folder is whole, that it fits in memory, and that transformers loads it as a language model."
    return RunError(Diagnostic("model-unloadable", f"cannot load {checkpoint.name}: {reason}", hint))
