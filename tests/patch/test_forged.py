"""A checksum is no signature. Whatever a patch holds under a good one, each reader gives a result or a clear error."""

import json
import shutil
from contextlib import suppress

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from transformers import AutoModelForCausalLM

import cskspec
from cskspec.errors import CskspecError, SpecError
from cskspec.patch.file import write_patch
from cskspec.patch.header import METADATA_KEY, Provenance, checksum
from cskspec.patch.update import Update
from cskspec.report.record import Plan
from cskspec.report.terminal import print_header
from cskspec.storage.cache import content_hash
from cskspec.storage.checkpoint import locate

GATE = {"name": "kept", "direction": "at_least", "limit": 1, "value": 1, "count": 2, "total": 2, "passed": True}
PLACES = [
    *((name,) for name in (*Provenance.model_fields, "version", "modules")),
    ("layers", 0),
    *(("gates", 0, name) for name in GATE),
    *(("modules", index, name) for index in (0, 1) for name in ("name", "rank", "transposed", "before", "after")),
    *(("modules", index, "shape", side) for index in (0, 1) for side in (0, 1)),
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(exclude_categories=())),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def model(gpt2):
    return AutoModelForCausalLM.from_pretrained(gpt2)


@pytest.fixture(scope="module")
def honest(gpt2, model, tmp_path_factory):
    """Its second change has rank 0, and so no bytes that would bound its shape."""
    updates = {
        f"transformer.h.{layer}.mlp.c_proj": Update(torch.ones(256, rank), torch.ones(rank, 64), True)
        for layer, rank in enumerate((1, 0))
    }
    known = {"digest": "d", "method": "refined", "token": "verb", "layers": [0, 1], "passed": True, "gates": [GATE]}
    path = tmp_path_factory.mktemp("forged") / "honest"
    weights = {name: model.get_parameter(f"{name}.weight") for name in updates}
    write_patch(path, updates, weights, Provenance(base=locate(str(gpt2)).fingerprint, **known))
    return path


def forged(honest, changes=(), tensors=None):
    fields, tensors = json.loads(cskspec.read_header(honest).model_dump_json()), tensors or load_file(honest)
    for (*path, last), value in changes:
        with suppress(LookupError, TypeError):  # an earlier change took the place away
            part = fields
            for step in path:
                part = part[step]
            part[last] = value
    fields = json.loads(json.dumps(fields))
    fields["checksum"] = checksum(fields, {name: content_hash([each.tobytes()]) for name, each in tensors.items()})
    save_file(tensors, honest.with_name("forged"), {METADATA_KEY: json.dumps(fields)})
    return honest.with_name("forged")


def read_in_every_way(path, honest, gpt2, model):
    def describe():
        print_header(header := cskspec.read_header(path), path)
        Plan(token=header.token, layers=header.layers, why=[])

    def try_on():
        with cskspec.patched(model, path):
            pass

    out, read = path.with_name("out"), 0
    for reader in (
        describe,
        try_on,
        lambda: cskspec.apply([path], gpt2, out, force=True),
        lambda: cskspec.export(path, out, force=True),
        lambda: cskspec.export([honest, path], out, force=True),
    ):
        with suppress(CskspecError):
            reader()
            read += 1
        shutil.rmtree(out, ignore_errors=True)
    return read


def test_the_forger_can_make_a_sound_patch(honest, gpt2, model):
    assert read_in_every_way(forged(honest, [(("digest",), "other")]), honest, gpt2, model) == 4


@settings(max_examples=150)
@given(changes=st.lists(st.tuples(st.sampled_from(PLACES), VALUES), min_size=1, max_size=2))
@example(changes=[(("token",), "noun")])
def test_any_header_gives_a_result_or_a_clear_error(honest, gpt2, model, changes):
    read_in_every_way(forged(honest, changes), honest, gpt2, model)


@given(edits=st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 4), st.binary(max_size=4)), min_size=1))
def test_any_bytes_give_the_same_patch_or_a_clear_error(honest, edits):
    content = bytearray(honest.read_bytes())
    for start, length, new in edits:
        content[start : start + length] = new
    (path := honest.with_name("spliced")).write_bytes(content)
    with suppress(SpecError):
        assert cskspec.read_header(path) == cskspec.read_header(honest)


def test_nan_reaches_no_adapter(honest, tmp_path):
    tensors = {name: np.full_like(tensor, np.nan) for name, tensor in load_file(honest).items()}
    with pytest.raises(SpecError, match="patch-not-finite"):
        cskspec.export(forged(honest, tensors=tensors), tmp_path / "adapter")


def test_a_matrix_can_be_neither_vast_nor_named_twice(honest):
    name, tensors = "transformer.h.1.mlp.c_proj", load_file(honest)
    vast = tensors | {f"{name}.left": np.zeros((2**40, 0), np.float32)}
    twice = {key.replace(name, "h.0.mlp.c_proj"): tensor for key, tensor in tensors.items()}
    for place, value, held in [(("shape", 0), 2**40, vast), (("name",), "h.0.mlp.c_proj", twice)]:
        with pytest.raises(SpecError, match="patch-damaged"):
            cskspec.read_header(forged(honest, [(("modules", 1, *place), value)], held))


def test_a_stack_that_disagrees_on_a_shape_is_no_adapter(honest, tmp_path):
    tensors = load_file(honest) | {"transformer.h.0.mlp.c_proj.left": np.ones((9, 1), np.float32)}
    later = forged(honest, [(("base",), "another"), (("modules", 0, "shape", 0), 9)], tensors)
    with pytest.raises(SpecError, match="another shape"):
        cskspec.export([honest, later], tmp_path / "adapter")
