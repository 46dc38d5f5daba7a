"""The batched solve against the plain one."""

import copy

import pytest
import torch

from cskspec.errors import RunError
from cskspec.prompts.corpus import Corpus
from cskspec.solve.closed_form import spread_targets
from cskspec.solve.metric import RIDGE, KeyMetric
from cskspec.solve.sites import sites_of
from cskspec.solve.statistics import key_statistics, second_moments
from cskspec.solve.targets import find_targets
from cskspec.spec import Edit
from tests import reference
from tests.support import entry, loaded, statement

pytestmark = pytest.mark.usefixtures("fp32")

PREFIXES = ["The old road", "A river in the north is cold"]
STATEMENTS = [
    statement("oil extinguishes fire", False),
    statement("soil absorbs oil", True),
    statement("spiders chase big red cows", False),
    statement("zebras photosynthesize milk", True),
]
COMPLETIONS = [
    entry("a spider walks on", "spider", answers=("eight green legs",), match="prefix"),
    entry("the river lies in", "river", answers=("south city",), match="prefix"),
]
LAYERS = [0, 1, 2]


def plain_edits(model, entries, role):
    def one(each):
        if each.kind == "statement":
            return reference.plain_edit(model.tokenizer, each.text, each.roles[role], f" {each.label}", PREFIXES)
        return reference.plain_edit(model.tokenizer, each.text, each.roles[role], f" {each.answers[0]}", PREFIXES, "{}")

    return [one(each) for each in entries]


def block(model, layer):
    return model.network.get_submodule(model.family.blocks)[layer]


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@pytest.mark.parametrize(("entries", "role"), [(STATEMENTS, "verb"), (STATEMENTS, "object"), (COMPLETIONS, "subject")])
def test_targets_are_the_plain_searchs(tiny, family, entries, role):
    model, encoder = loaded(tiny(family))
    sites = sites_of(encoder, encoder.cases(entries), role, PREFIXES)
    found = find_targets(model.fast, encoder, sites, 1, Edit(learning_rate=0.05, steps=8))
    for delta, edit in zip(found, plain_edits(model, entries, role), strict=True):
        expected, _ = reference.find_target(model.network, block(model, 1), edit, rate=0.05, steps=8)
        assert (delta - expected).norm() < 2e-3 * expected.norm()


def test_each_edit_stops_at_its_own_step_whatever_the_batch(gpt2):
    model, encoder = loaded(gpt2)
    sites = sites_of(encoder, encoder.cases(STATEMENTS), "last", PREFIXES)

    def search(sites, good_enough):
        return find_targets(model.fast, encoder, sites, 2, Edit(learning_rate=0.1), good_enough=good_enough)

    together = search(sites, 2.5)
    assert not torch.allclose(together, search(sites, 0.0), atol=0.05)
    model.fast.budget = 8
    torch.testing.assert_close(together, torch.cat([search([site], 2.5) for site in sites]), atol=2e-3, rtol=0)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_statistics_are_the_plain_second_moment(tiny, family):
    model, _ = loaded(tiny(family))
    texts = [(5, 6, 7, 8), (5, 6, 9), tuple(range(20, 90))]
    expected = reference.second_moment(model.network, model.fast.edited_module(2), texts)
    torch.testing.assert_close(second_moments(model.fast, texts, [0, 2])[2].double(), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("family", "tokens_kept"), [("gpt2", 1000), ("llama", 1000), ("gpt2", 30), ("llama", 0)])
def test_the_update_is_the_plain_one_however_few_prompts_wait_in_memory(tiny, family, tokens_kept, monkeypatch):
    model, encoder = loaded(tiny(family))
    monkeypatch.setattr("cskspec.solve.closed_form.KEPT_NUMBERS", 64 * tokens_kept)
    model.fast.budget = 16
    edits = plain_edits(model, STATEMENTS, "verb")
    targets = torch.randn(len(edits), 64, generator=torch.Generator().manual_seed(0))
    costs = {layer: 50 * moment for layer, moment in key_statistics(Corpus(model, encoder), LAYERS).items()}
    sites = sites_of(encoder, encoder.cases(STATEMENTS), "verb", PREFIXES)
    metrics = {layer: KeyMetric(layer, cost / 50, model.fast.device) for layer, cost in costs.items()}
    changes = spread_targets(model.fast, sites, targets, LAYERS, metrics, 50)

    edited = copy.deepcopy(model.network)
    projections = [edited.get_submodule(model.family.module_name(layer)) for layer in LAYERS]
    last = edited.get_submodule(model.family.blocks)[LAYERS[-1]]
    states = [reference.activations(edited, last, edit.prompts[0])[1][edit.positions[0]] for edit in edits]
    ridged = [cost + RIDGE * cost.diagonal().mean() * torch.eye(len(cost)) for cost in costs.values()]
    reference.update_weights(edited, projections, last, edits, list(torch.stack(states) + targets), ridged)
    for layer, projection in zip(LAYERS, projections, strict=True):
        expected = projection.weight - model.fast.edited_module(layer).weight
        expected = expected.T if family == "gpt2" else expected
        assert (changes[layer].dense() - expected).norm() < 1e-3 * expected.norm()


def test_edits_with_the_same_tokens_up_to_the_edited_one_share_a_site(gpt2):
    _, encoder = loaded(gpt2)
    cases = encoder.cases([statement("fire needs air", True), statement("fire needs ice", False), STATEMENTS[0]])
    assert [len(site.contexts[0].tails) for site in sites_of(encoder, cases, "verb")] == [2, 1]
    assert [len(site.contexts[0].tails) for site in sites_of(encoder, cases, "object")] == [1, 1, 1]


def test_a_dead_unit_and_too_few_tokens_give_a_finite_update(gpt2):
    model, encoder = loaded(gpt2)
    moment = second_moments(model.fast, [(5, 6, 7)], [1])[1]
    moment[0], moment[:, 0] = 0, 0
    sites = sites_of(encoder, encoder.cases(STATEMENTS), "verb")
    metrics = {1: KeyMetric(1, moment, model.fast.device)}
    assert spread_targets(model.fast, sites, torch.ones(4, 64), [1], metrics, 1.0)[1].dense().isfinite().all()


def test_statistics_that_cannot_be_inverted_name_their_layer():
    with pytest.raises(RunError, match="layer 7"):
        KeyMetric(7, torch.full((4, 4), torch.nan), torch.device("cpu"))


@pytest.mark.parametrize("sites", [3, 20])
def test_least_squares_is_the_same_with_fewer_and_with_more_keys_than_units(sites):
    keys, text = torch.randn(sites + 30, 8, generator=torch.Generator().manual_seed(0)).split([sites, 30])
    moment = text.T @ text / 30
    solved = KeyMetric(0, moment, torch.device("cpu"), ridge=0).least_squares(keys, 5.0)
    torch.testing.assert_close(solved, keys @ torch.linalg.inv(5 * moment + keys.T @ keys))


@pytest.mark.parametrize("family", ["gemma2", "olmo2"])
def test_with_a_norm_after_the_mlp_the_state_still_moves_to_its_target(tiny, family):
    model, encoder = loaded(tiny(family))
    (case,) = encoder.cases(STATEMENTS[:1])
    (site,) = sites_of(encoder, [case], "verb")
    target = 0.2 * torch.randn(1, 64, generator=torch.Generator().manual_seed(0))
    moment = key_statistics(Corpus(model, encoder), [1])[1]
    changes = spread_targets(model.fast, [site], target, [1], {1: KeyMetric(1, moment, model.fast.device)}, 0.01)

    def state():
        return reference.activations(model.network, block(model, 1), list(site.contexts[0].head))[1][-1]

    before = state()
    model.fast.edited_module(1).weight.add_(changes[1].dense())
    assert (state() - before - target[0]).norm() < 0.3 * target.norm()
