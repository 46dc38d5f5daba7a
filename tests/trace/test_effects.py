import pytest
import torch

from cskspec.report.trace_record import KINDS, SEVERED
from cskspec.trace.effects import Recipe, Site, noise_for, trace_case
from tests import reference
from tests.support import entry, loaded, statement
from tests.tiny import FAMILIES

pytestmark = pytest.mark.usefixtures("fp32")

STATEMENT = statement("zebras chase big red cows", True)  # longer than the sliding windows
COMPLETION = entry("the spider walks on", "spider", "walks", "on", answers=("eight legs",), match="prefix")


def plain_trace(model, case, role, positions, kind, recipe, **options):
    """Hooks what each module adds to the residual stream, which need not be where cskspec takes hold of it."""
    family, span = model.family, case.spans[role]
    blocks = list(model.network.get_submodule(family.blocks))
    names = {"mlp": family.norm_after or family.mlp or family.projection, "attention": family.attention}
    modules = [block.get_submodule(names.get(kind.removeprefix("severed_"), "")) for block in blocks]
    if kind in SEVERED:
        options["severed"] = modules
    elif kind != "hidden":
        blocks, options["window"] = modules, recipe.window
    noise = noise_for(model.fast, case.prompt[span.start : span.stop], recipe)
    return reference.trace(model.network, blocks, case.prompt, case.answer, span, noise, positions=positions, **options)


def assert_plain(model, encoder, case, restored, kinds, recipe, **options):
    sites = [Site(role, at, kind) for role, ats in restored.items() for kind in kinds for at in ats]
    traced = trace_case(model.fast, encoder, case, sites, recipe)
    for role, ats in restored.items():
        for kind in kinds:
            rows = [sites.index(Site(role, at, kind)) for at in ats]
            total, indirect = plain_trace(model, case, role, ats, kind, recipe, **options)
            assert traced.total[rows].tolist() == pytest.approx([total] * len(rows), rel=1e-3)
            scale = max(abs(total), float(indirect.abs().max()))
            torch.testing.assert_close(traced.indirect[rows], indirect, rtol=0, atol=1e-3 * scale)


@pytest.mark.parametrize(("family", "each"), [("gpt2", STATEMENT), ("gpt2", COMPLETION), ("llama", COMPLETION)])
def test_the_whole_grid_of_every_kind_is_the_plain_one(tiny, family, each):
    model, encoder = loaded(tiny(family))
    model.fast.budget = 40  # several batches
    (case,) = encoder.cases([each])
    assert_plain(model, encoder, case, dict.fromkeys(case.spans, range(len(case.prompt))), KINDS, Recipe(3, window=2))


def test_a_prompt_too_long_for_all_its_samples_at_once_gives_the_same_trace(gpt2):
    model, encoder = loaded(gpt2)
    (case,) = encoder.cases([STATEMENT])
    model.fast.budget = (len(case.prompt) + 2) // 2  # two samples, and then one
    assert_plain(model, encoder, case, {"subject": [case.position("subject")]}, ["hidden", "mlp"], Recipe(3, window=2))


@pytest.mark.parametrize("family", FAMILIES)
def test_severed_and_windowed_traces_are_the_plain_ones_in_each_family(tiny, family):
    model, encoder = loaded(tiny(family))
    (case,) = encoder.cases([STATEMENT])
    restored = {"subject": [case.spans["subject"][-1], len(case.prompt) - 1]}
    assert_plain(model, encoder, case, restored, KINDS, Recipe(2, window=3))


def test_the_papers_window_may_be_deeper_than_the_model(gpt2):
    model, encoder = loaded(gpt2)
    (case,) = encoder.cases([STATEMENT])
    assert_plain(model, encoder, case, {"verb": case.spans["verb"]}, ["mlp", "attention"], Recipe())


def test_pmi_divides_each_label_by_its_prior(gpt2):
    model, encoder = loaded(gpt2)
    (case,) = encoder.cases([STATEMENT])
    prior = torch.tensor([0.01, 0.04])
    by_token = {option[0]: share for option, share in zip(case.options, prior, strict=True)}
    recipe = Recipe(2, prior=tuple(prior.log().tolist()))
    assert_plain(model, encoder, case, {"verb": case.spans["verb"]}, ["hidden", "mlp"], recipe, prior=by_token)
