import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cskspec.engine.decoding import continuations, greedy, sampler
from cskspec.engine.forest import Forest, lay_out, shared_batches
from cskspec.engine.runner import Memory, Runner
from cskspec.engine.softmax import log_softmax_at
from tests.support import loaded
from tests.tiny import FAMILIES

# Shared prefixes, a lone token, and one that is longer than a tile and than the sliding window.
SEQUENCES = [(5, 6, 7, 8), (5, 6, 9), (10,), (5, 6, 7, 8, 11, 12), tuple(range(20, 190))]


def logits_by_sequence(runner, sequences):
    forest = Forest()
    nodes = [node for sequence in sequences for node in forest.add(sequence)]
    run = runner.start(forest)
    return runner.logits(run.finish(run.embed(), 0, torch.tensor(nodes))).split([len(each) for each in sequences])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_forest_gives_what_separate_runs_give(tiny, family):
    model, _ = loaded(tiny(family))
    for sequence, logits in zip(SEQUENCES, logits_by_sequence(model.exact, SEQUENCES), strict=True):
        torch.testing.assert_close(logits, model.network(torch.tensor([sequence])).logits[0], atol=2e-4, rtol=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_bf16_products_stay_close(tiny, family):
    model, _ = loaded(tiny(family))
    rough = torch.cat(logits_by_sequence(Runner(model.network, model.family, torch.bfloat16), SEQUENCES))
    exact = torch.cat(logits_by_sequence(model.exact, SEQUENCES))
    assert (rough.float().log_softmax(-1) - exact.log_softmax(-1)).abs().mean() < 0.08


def test_eager_attention_reads_the_mask_as_sdpa_does(gpt2):
    model, _ = loaded(gpt2)
    expected = logits_by_sequence(model.exact, SEQUENCES)
    model.network.set_attn_implementation("eager")
    eager = Runner(model.network, model.family, torch.float32)
    torch.testing.assert_close(logits_by_sequence(eager, SEQUENCES), expected, atol=2e-4, rtol=0)


def test_remembered_ancestors_count_as_live_ones_do(llama):
    model, _ = loaded(llama)
    runner, forest = model.exact, Forest()
    stem = forest.add([5, 6, 7])
    tip = forest.add([8, 9], stem[-1])
    memory = Memory(len(stem))
    first = runner.start(forest, stem, memory)
    first.through(first.embed(), range(runner.depth), remember=True)
    second = runner.start(forest, tip, memory)
    logits = runner.logits(second.finish(second.embed(), 0, torch.tensor([1])))
    torch.testing.assert_close(
        logits[0], model.network(torch.tensor([[5, 6, 7, 8, 9]])).logits[0, -1], atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("family", ["gpt2", "gemma3_text"])
def test_a_remembered_trunk_gives_the_same_states(tiny, family):
    runner, trunk, forest, rows = loaded(tiny(family))[0].exact, tuple(range(20, 170)), Forest(), []
    tips = [forest.add((*trunk, *ending))[-1] for ending in [(5, 6), (7,), (5, 9, 10)]]
    expected, memory = runner.states(forest, tips), runner.memory_of(trunk)
    with runner.behind(memory), runner.tapped("projection", {0: lambda keys, _: rows.append(len(keys))}):
        torch.testing.assert_close(runner.states(forest, tips), expected, atol=2e-4, rtol=0)
    assert rows[0] < len(trunk)


@pytest.mark.parametrize("family", ["gpt2", "gemma3_text"])
def test_greedy_continuations_are_those_of_generate(tiny, family):
    model, _ = loaded(tiny(family))
    prompts = SEQUENCES[:4]
    for prompt, written in zip(prompts, continuations(model.exact, prompts, [12] * 4, greedy), strict=True):
        expected = model.network.generate(torch.tensor([prompt]), max_new_tokens=12, do_sample=False, eos_token_id=None)
        assert list(written) == expected[0, len(prompt) :].tolist()


def test_samples_follow_the_distribution_and_skip_banned_tokens():
    logits = torch.tensor([5.0, 0.0, 1.0, 2.0]).expand(20_000, -1).clone()
    shares = sampler(0, banned=[0])(logits).bincount() / len(logits)
    assert shares[0] == 0
    torch.testing.assert_close(shares[1:], torch.tensor([0.0, 1.0, 2.0]).softmax(0), atol=0.01, rtol=0)


def test_log_softmax_at_has_autograds_values_and_gradients():
    logits = torch.randn(3, 50, generator=torch.Generator().manual_seed(0)).mul(3).requires_grad_()
    rows, tokens, weights = torch.tensor([0, 0, 0, 2]), torch.tensor([4, 4, 9, 1]), torch.tensor([1.0, 2.0, -1.0, 0.5])
    ours, plain = log_softmax_at(logits, rows, tokens), logits.log_softmax(-1)[rows, tokens]
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(each @ weights, logits) for each in (ours, plain)))


sequence_lists = st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=40).map(tuple), min_size=1, max_size=12)


@settings(max_examples=40)
@given(sequence_lists)
def test_each_node_sees_its_ancestors_and_nothing_else(sequences):
    forest = Forest()
    paths = [forest.add(sequence) for sequence in sequences]
    layout = lay_out(forest, torch.arange(len(forest)).numpy())
    tile = layout.tokens.shape[1]
    for path in paths:
        for position, node in enumerate(path):
            assert layout.keys[node // tile][layout.visible[node // tile, node % tile]].tolist() == path[: position + 1]


@settings(max_examples=40)
@given(sequence_lists, st.integers(1, 60))
def test_batches_hold_every_prompt_once_and_are_bounded_by_tokens(prompts, budget):
    groups = shared_batches(prompts, [0] * len(prompts), budget)
    assert sorted(index for group in groups for index in group) == list(range(len(prompts)))
    for group in groups:
        forest = Forest()
        for index in group:
            forest.add(prompts[index])
        assert len(forest) <= budget + 2 * max(map(len, prompts))
