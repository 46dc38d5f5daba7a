import functools
import os

import pytest
from hypothesis import settings

# Tiny models run quicker on one thread, and round alike however many cores there are.
os.environ.update(OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("CSKSPEC_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """`tiny(family, **options)` gives a tiny model's folder. Tests share it, so copy it before changing it."""

    @functools.cache
    def saved(family, **options):
        from tests.tiny import tiny_model  # imports torch, which many tests do without

        return tiny_model(family, tmp_path_factory.mktemp("model"), **options)

    return saved


@pytest.fixture(scope="session")
def gpt2(tiny):
    return tiny("gpt2")


@pytest.fixture(scope="session")
def llama(tiny):
    return tiny("llama")


@pytest.fixture
def fp32(monkeypatch):
    """Work as a CPU without bf16 does, so that results can be compared closely."""
    import torch

    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
