"""The processes that torchrun started, or this one alone. Every pass has one code path for both."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from cskspec.progress import track
from cskspec.storage import cache
from cskspec.workers import is_alone

Job = TypeVar("Job")
Result = TypeVar("Result")


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    if is_alone() or distributed.is_initialized():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if size() > 1 else 0


def share(jobs: Sequence[Job]) -> Sequence[Job]:
    return jobs[rank() :: size()]


def gathered(value: Result) -> list[Result]:
    """Every process's `value`, by rank. Its tensors must be on the CPU, and no views, each of which is sent whole."""
    values: list[Any] = [value] * size()
    if size() > 1:
        distributed.all_gather_object(values, value)
    return values


def summed(tensor: Tensor) -> Tensor:
    if size() > 1:
        distributed.all_reduce(tensor := tensor.contiguous())  # NCCL takes no other
    return tensor


def gradient_of(leaf: Tensor) -> Tensor:
    """Over all processes, some of which may have had no lesson that reaches it."""
    return summed(torch.zeros_like(leaf) if leaf.grad is None else leaf.grad)


def each(work: Callable[[Job], Result], jobs: Sequence[Job], description: str | None = None) -> list[Result]:
    """`[work(job) for job in jobs]`, with the jobs dealt out among the processes."""
    mine = []
    with track(description, len(share(jobs))) as advance:
        for job in share(jobs):
            mine.append(work(job))
            advance(1)
    shares = gathered(mine)
    return [shares[index % size()][index // size()] for index in range(len(jobs))]


def in_batches(
    work: Callable[[list[int]], Sequence[Result]], batches: Sequence[list[int]], description: str | None = None
) -> list[Result]:
    """`work` gives a result for each index in a batch. They come back in the order of their indices."""
    results = chain.from_iterable(each(work, batches, description if batches else None))
    by_index = dict(zip(chain.from_iterable(batches), results, strict=True))
    return [by_index[index] for index in sorted(by_index)]


def stored(kind: str, key: str) -> dict[str, Tensor] | None:
    """A cache entry, if every process has it. Otherwise all must join in computing it, or some would wait for ever."""
    entry = cache.load_tensors(kind, key)
    return entry if all(gathered(entry is not None)) else None


def cached(kind: str, key: str, compute: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """For work that the processes share."""
    if (entry := stored(kind, key)) is None:
        cache.store_tensors(kind, key, entry := compute())
    return entry
