"""Which device to work on, and in which precision and batch size it is quickest."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from cskspec.errors import Diagnostic, RunError


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or the best one present. Under torchrun each process takes its own GPU."""
    present = [kind for kind, found in _backends().items() if found]
    kind = name or present[0]
    if kind not in present:
        raise RunError(
            Diagnostic("no-device", f"there is no {kind!r} device here", f"Use --device {' or '.join(present)}.")
        )
    if kind != "cuda":
        return torch.device(kind)
    if (index := int(os.environ.get("LOCAL_RANK", 0))) >= torch.cuda.device_count():
        raise RunError(Diagnostic("no-device", f"there is no GPU {index}", "Start at most one process for each GPU."))
    return torch.device(kind, index)


def _backends() -> dict[str, bool]:
    return {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}


def is_native(dtype: torch.dtype, device: torch.device) -> bool:
    """Whether the hardware multiplies in `dtype` itself. Emulated, half precision is slower than fp32."""
    if dtype == torch.float32 or device.type == "mps":
        return True
    if device.type == "cuda":
        return dtype != torch.bfloat16 or torch.cuda.is_bf16_supported(including_emulation=False)
    return dtype == torch.bfloat16 and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def search_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if device.type != "mps" and is_native(torch.bfloat16, device) else torch.float32


def batch_tokens(device: torch.device) -> int:
    """Tokens in a batch: enough to fill a GPU, and few enough that a CPU works from its caches."""
    return 8192 if device.type == "cuda" else 1024


def solver_device(device: torch.device) -> torch.device:
    """Where float64 work runs. MPS has no float64."""
    return torch.device("cpu") if device.type == "mps" else device


@contextmanager
def memory_errors() -> Iterator[None]:
    """Running out of memory becomes a diagnostic. Only CUDA has an exception of its own for it."""
    try:
        yield
    except RuntimeError as error:
        if not any(words in str(error) for words in ("out of memory", "can't allocate memory")):
            raise
        hint = "Set `model.dtype` to bfloat16, edit fewer layers, or use a larger device."
        raise RunError(Diagnostic("out-of-memory", "the device ran out of memory", hint)) from error
