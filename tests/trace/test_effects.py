import pytest
import torch

from cskspec.trace.effects import noise_for, trace_case
from tests import reference
from tests.support import entry, loaded, statement

ENTRIES = [
    statement("zebras chase big red cows", True),
    entry("the spider walks on", "spider", "walks", "on", answers=("eight legs",), match="prefix"),
]


@pytest.mark.usefixtures("fp32")
@pytest.mark.parametrize("family", ["gpt2", "llama"])
@pytest.mark.parametrize("each", ENTRIES)
def test_the_trace_is_the_plain_one(tiny, family, each):
    model, encoder = loaded(tiny(family))
    model.fast.budget = 100  # several batches
    (case,) = encoder.cases([each])
    traced = trace_case(model.fast, encoder, case, dict.fromkeys(case.spans, range(len(case.prompt))))
    blocks = model.network.get_submodule(model.family.blocks)
    for role, span in case.spans.items():
        noise = noise_for(model.fast, case.prompt[span.start : span.stop])
        total, indirect = reference.trace(model.network, blocks, case.prompt, case.answer, span, noise)
        assert traced[role].total == pytest.approx(total, rel=1e-3)
        torch.testing.assert_close(traced[role].indirect, indirect, rtol=0, atol=1e-3 * float(indirect.abs().max()))
