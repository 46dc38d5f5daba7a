"""A checkpoint, loaded."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from threading import RLock
from typing import Any

import torch
from transformers import (
    AutoConfig,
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
from cskspec.engine.hardware import search_dtype
from cskspec.engine.precision import predict_alike
from cskspec.engine.runner import Runner
from cskspec.errors import Diagnostic, RunError
from cskspec.spec import FamilyDescription
from cskspec.storage import cache
from cskspec.storage.checkpoint import Checkpoint
from cskspec.storage.stamps import unchanged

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
        """In the quickest precision that the hardware has and the model bears, for tracing and solving."""
        if (dtype := search_dtype(self.network.device)) != torch.float32:
            rough = Runner(self.network, self.family, dtype)
            if dtype == self.network.dtype or predict_alike(rough, self.exact, self.tokenizer, self.positions):
                return rough
        return self.exact if self.network.dtype == torch.float32 else Runner(self.network, self.family, torch.float32)

    @property
    def positions(self) -> int | None:
        """None where positions are relative, and have no limit."""
        return getattr(self.network.config, "max_position_embeddings", None)

    def cache_key(self, *parts: object) -> str:
        """Of something that this very code computes with the model from `parts`."""
        return self.lasting_key(cache.code(), astuple(self.family), *parts)

    def lasting_key(self, *parts: object) -> str:
        """Of something costly that stays sound when the code changes within a release."""
        device = self.network.device
        precision = [str(self.network.dtype), str(search_dtype(device)), device.type]
        return cache.key(cskspec.__version__, self.checkpoint.identity, precision, *parts)


def load_model(
    checkpoint: Checkpoint, device: torch.device, dtype: str | None = None, family: FamilyDescription | None = None
) -> Model:
    """`family` describes a model that is not of a listed one."""
    parts = family_from(family, checkpoint.config) if family else family_of(checkpoint.config.get("model_type", ""))
    kind = AutoModelForSeq2SeqLM if parts.encoder else AutoModelForCausalLM
    spread = _needs_spreading(checkpoint, device, dtype)
    network, tokenizer, missing = load_pretrained(kind, checkpoint, dtype or "auto", "auto" if spread else device)
    if any(weight.is_meta for weight in network.parameters()):
        raise _unloadable(checkpoint, "it does not fit on the GPUs")
    if missing:  # transformers fills them with random numbers
        raise _unloadable(checkpoint, f"it lacks the tensor {min(missing)}")
    if parts.encoder:
        parts = replace(parts, first=len(network.get_submodule(parts.encoder.blocks)))
    model = Model(checkpoint, network.requires_grad_(False), tokenizer, parts)
    if family:
        require_fit(network, parts, lambda: model.exact)
    return model


def load_pretrained(
    kind: Any, checkpoint: Checkpoint, dtype: str, device_map: torch.device | str
) -> tuple[Any, PreTrainedTokenizerBase, set[str]]:
    """With one of transformers' auto classes, and running no code but its own. Also gives the tensors that it missed.

    Left to itself, transformers fetches kernels from the hub: on any GPU, and wherever a config names one or a
    quantiser.
    """
    with unchanged(*checkpoint.stamps), quiet():  # or results would be cached under the hash of other weights
        try:
            config = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
            if any(getattr(each, "quantization_config", None) for each in (config, config.get_text_config(True))):
                raise ValueError("it is quantised, and only weights in fp32, bf16 or fp16 can be read")
            tokenizer = AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
            if not tokenizer.is_fast or not _knows_letters(tokenizer):
                raise ValueError("it has no tokenizer.json, or files that one can be made from")
            network, loading = kind.from_pretrained(
                checkpoint.folder,
                dtype=dtype,
                device_map=device_map,
                use_safetensors=True,
                trust_remote_code=False,
                use_kernels=False,
                attn_implementation=None,
                experts_implementation=None,
                output_loading_info=True,
            )
        except MemoryError:
            raise
        except Exception as error:  # a bad setting fails where it is used, in any way, and tokenizers raises this type
            raise _unloadable(checkpoint, str(error).strip().partition("\n")[0] or type(error).__name__) from error
    return network, tokenizer, set(loading["missing_keys"])


def _knows_letters(tokenizer: PreTrainedTokenizerBase) -> bool:
    """Without its files, transformers makes a tokenizer of special tokens alone, and does not say so."""
    return bool(tokenizer.decode(tokenizer.encode("a"), skip_special_tokens=True))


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
    hint = "Check that the folder is whole, that it fits in memory, and that it is the kind of model that is asked for."
    return RunError(Diagnostic("model-unloadable", f"cannot load {checkpoint.name}: {reason}", hint))
