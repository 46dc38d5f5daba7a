import itertools

import pytest
import torch
from transformers import AutoModelForCausalLM
from transformers.pytorch_utils import Conv1D

from cskspec.patch.file import write_patch
from cskspec.patch.header import Provenance
from cskspec.patch.update import Update
from cskspec.report.record import Gate
from cskspec.storage.checkpoint import locate

MLP_OUTPUTS = ("mlp.c_proj", "fc_out", "dense_4h_to_h", "fc2", "down_proj")


@pytest.fixture
def make_patch(tmp_path):
    """`make_patch(folder, ranks={layer: rank})` writes a random patch for a model, and gives its path."""
    numbers = itertools.count()

    def make(folder, *, ranks=None, passed=True, seed=0, dtype="auto"):
        ranks = {1: 3, 2: 5} if ranks is None else ranks
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
        outputs = [(name, module) for name, module in model.named_modules() if name.endswith(MLP_OUTPUTS)]
        generator = torch.Generator().manual_seed(seed)
        updates, weights = {}, {}
        for layer, rank in ranks.items():
            name, module = outputs[layer]
            rows, columns = module.weight.shape
            left, right = (0.1 * torch.randn(shape, generator=generator) for shape in [(rows, rank), (rank, columns)])
            updates[name], weights[name] = Update(left, right, isinstance(module, Conv1D)), module.weight
        gate = Gate(name="kept", direction="at_least", limit=1, value=float(passed), passed=passed, written=False)
        provenance = Provenance(
            base=locate(str(folder)).fingerprint,
            digest="0" * 32,
            method="refined",
            token="verb",
            layers=sorted(ranks),
            passed=passed,
            gates=[gate],
        )
        path = tmp_path / f"patch-{next(numbers)}.safetensors"
        write_patch(path, updates, weights, provenance)
        return path

    return make
