"""Encoder-decoder models on the one runner, against stock transformers."""

import copy
from dataclasses import replace
from itertools import islice

import pytest
import torch

from cskspec.engine.decoding import continuations, greedy
from cskspec.engine.families import FAMILIES
from cskspec.engine.forest import DECODE, Forest, source_length
from cskspec.engine.runner import Runner
from cskspec.prompts.corpus import Corpus
from cskspec.prompts.strangers import strangers
from cskspec.report.trace_record import KINDS, SEVERED
from cskspec.score.judge import Judge
from cskspec.solve.closed_form import spread_targets
from cskspec.solve.metric import KeyMetric
from cskspec.solve.sites import sites_of
from cskspec.solve.statistics import second_moments
from cskspec.solve.targets import find_targets
from cskspec.spec import Edit
from cskspec.spec.entry import Framing
from cskspec.trace.effects import Recipe, Site, noise_for, trace_case
from tests import reference, tiny
from tests.support import entry, loaded

pytestmark = pytest.mark.usefixtures("fp32")

# Two answers to one source, a source that starts like it, a lone token, and a pair too long for their bucket.
PAIRS = [
    ((5, 6, 7, 8), (9, 10, 11)),
    ((5, 6, 7, 8), (9, 12, 13, 14)),
    ((5, 6, 7), (9,)),
    ((10,), (5, 6)),
    (tuple(range(20, 190)), tuple(range(200, 240))),
]
SEQUENCES = [(*source, DECODE, *answer[:-1]) for source, answer in PAIRS]
QUESTION = entry("where is milk kept", "milk", kind="question", choices=("oven", "the fridge"), answers=("the fridge",))
COMPLETION = entry("the spider walks on", "spider", answers=("eight legs",), match="prefix")


@pytest.fixture(scope="module")
def t5(tiny):
    return tiny("t5")


def answer_logits(runner):
    forest = Forest()
    nodes = [node for each in SEQUENCES for node in forest.add(each)[source_length(each) :]]
    return runner.logits(runner.states(forest, nodes))


def stock_logits(network):
    return torch.cat([reference.seq2seq_logits(network, *pair)[0] for pair in PAIRS])


def blocks_of(network):
    return [*network.encoder.block, *network.decoder.block]


def test_every_listed_family_has_a_tiny_model():
    assert set(FAMILIES) == {*tiny.FAMILIES, *(model_type for model_type, _ in tiny.ENCODER_DECODERS.values())}


@pytest.mark.parametrize("family", tiny.ENCODER_DECODERS)
def test_a_forest_gives_what_separate_runs_give(tiny, family):
    model, _ = loaded(tiny(family))
    expected = stock_logits(model.network)
    torch.testing.assert_close(answer_logits(model.exact), expected, atol=2e-4, rtol=0)
    rough = answer_logits(Runner(model.network, model.family, torch.bfloat16))
    assert (rough.float().log_softmax(-1) - expected.log_softmax(-1)).abs().mean() < 0.08


def test_a_sources_states_are_the_encoders_output(t5):
    model, _ = loaded(t5)
    forest, source = Forest(), PAIRS[0][0]
    states = model.exact.states(forest, forest.add((*source, DECODE))[:-1])
    torch.testing.assert_close(states, model.network.encoder(torch.tensor([source]))[0][0], atol=1e-4, rtol=0)


def test_training_gets_stock_gradients(t5):
    model, _ = loaded(t5)
    weights = [weight for block in blocks_of(model.network) for weight in block.requires_grad_().parameters()]
    runner = Runner(model.network, model.family, torch.float32, trainable=True)
    ours, stock = (
        torch.autograd.grad(logits[:, 7].sum(), weights)
        for logits in (answer_logits(runner), stock_logits(model.network))
    )
    torch.testing.assert_close(ours, stock, atol=2e-3, rtol=1e-3)


def test_greedy_continuations_are_those_of_generate(t5):
    model, _ = loaded(t5)
    sources = [source for source, _ in PAIRS]
    written = continuations(model.exact, [(*source, DECODE) for source in sources], [6] * len(sources), greedy)
    for source, tokens in zip(sources, written, strict=True):
        expected = model.network.generate(torch.tensor([source]), max_new_tokens=6, eos_token_id=None)
        assert list(tokens) == expected[0, 1:].tolist()


@pytest.mark.parametrize(
    ("name", "prompt"),
    [
        ("auto", "Where is milk kept?\nOPTIONS:\n- Oven\n- the fridge"),
        ("unifiedqa", "where is milk kept? \\n (a) oven (b) the fridge"),
        ("plain", "Where is milk kept?"),
    ],
)
def test_a_choices_score_is_its_log_probability_after_the_formatted_prompt(t5, name, prompt):
    model, encoder = loaded(t5)
    choices, framing = ("Oven", "the fridge"), Framing(format=name)
    (case,) = encoder.cases([entry("Where is milk kept?", "milk", kind="question", choices=choices, framing=framing)])
    source, expected = model.tokenizer.encode(prompt), []
    for choice in map(str.lower, choices) if name == "unifiedqa" else choices:
        answer = model.tokenizer.encode(choice, add_special_tokens=False)
        logits = reference.seq2seq_logits(model.network, source, answer)[0]
        expected.append(float(logits.log_softmax(-1)[range(len(answer)), answer].sum()))
    assert (case.prompt, case.names) == ((*source, DECODE), choices)
    assert encoder.text([case.prompt[case.position("subject")]]) == "milk"
    assert Judge(model.exact, encoder).scores([case]) == [pytest.approx(expected, abs=1e-3)]


def test_a_models_name_tells_unifiedqa_from_flan(t5, tmp_path):
    (tmp_path / "UnifiedQA-tiny").symlink_to(t5)
    _, encoder = loaded(tmp_path / "UnifiedQA-tiny")
    assert "(a) oven" in encoder.text(encoder.cases([QUESTION])[0].prompt)


def test_strangers_are_made_only_for_edits_whose_prompts_list_their_choices(t5):
    _, encoder = loaded(t5)
    plain = replace(QUESTION, framing=Framing(format="plain"))
    assert not list(strangers([COMPLETION, plain], encoder, seed=0))
    first, second = islice(strangers([COMPLETION, QUESTION], encoder, seed=0), 2)
    assert len({each.text for each in (QUESTION, first, second)}) == 3
    assert len({*QUESTION.choices, *first.choices, *second.choices}) == 6


@pytest.mark.parametrize("users_text", [None, "the cat drinks milk " * 40])
def test_general_text_has_a_source_and_a_reply(t5, users_text):
    corpus = Corpus(*loaded(t5), users_text)
    assert all(0 < source_length(text) < len(text) - 1 for text in corpus.passages + corpus.held_out)
    assert all(text[-1] == DECODE for text in corpus.openings)
    assert not set(corpus.held_out) & set(corpus.passages)


@pytest.mark.parametrize("layer", [2, 6])
def test_statistics_are_over_the_tokens_that_a_layer_computes(t5, layer):
    model, _ = loaded(t5)
    seen = []
    hook = (model.fast.edited_module(layer), lambda inputs, output: seen.append(inputs[0][0]) or output)
    for pair in PAIRS:
        reference.seq2seq_logits(model.network, *pair, [hook])
    keys = torch.cat(seen)
    found = second_moments(model.fast, SEQUENCES, [2, 6])[layer]
    torch.testing.assert_close(found, keys.T @ keys / len(keys), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_traces_are_the_plain_ones_in_a_tokens_own_stack_and_zero_in_the_other(t5, kind):
    model, encoder = loaded(t5)
    model.fast.budget = 20  # several batches
    (case,) = encoder.cases([COMPLETION])
    span, source, recipe = case.spans["subject"], list(case.prompt[:-1]), Recipe(2, window=3)
    positions = [0, span[-1], len(source)]
    traced = trace_case(model.fast, encoder, case, [Site("subject", at, kind) for at in positions], recipe)
    noise = noise_for(model.fast, case.prompt[span.start : span.stop], recipe)
    for at, effects in zip(positions, traced.indirect, strict=True):
        own, other = effects.chunk(2)[:: 1 if at < len(source) else -1]
        blocks = list((model.network.encoder if at < len(source) else model.network.decoder).block)
        modules = [block.layer[-1].DenseReluDense for block in blocks]
        if "attention" in kind:
            modules = [next(block.layer[-2].children()) for block in blocks]
        options = {"severed": modules} if kind in SEVERED else {"window": 1 if kind == "hidden" else 3}
        restored = modules if kind in ("mlp", "attention") else blocks
        total, expected = reference.seq2seq_trace(
            model.network, restored, source, case.answer, span, noise, at % len(source), **options
        )
        assert float(traced.total[0]) == pytest.approx(total, rel=1e-3)
        torch.testing.assert_close(own, expected, rtol=0, atol=2e-3 * max(abs(total), expected.abs().max()))
        assert not other.any()


@pytest.mark.parametrize(("token", "layer"), [("subject", 1), ("subject", 3), ("last", 5)])
def test_the_target_search_is_the_plain_one(t5, token, layer):
    model, encoder = loaded(t5)
    cases = encoder.cases([QUESTION, COMPLETION])
    settings = Edit(learning_rate=0.05, steps=5, weight_decay=0, clamp=100, kl_weight=1)
    sites = sites_of(encoder, cases, token)
    for case, site, found in zip(cases, sites, find_targets(model.fast, encoder, sites, layer, settings), strict=True):
        delta = torch.zeros(tiny.WIDTH, requires_grad=True)
        optimizer, base = torch.optim.Adam([delta], lr=0.05), None

        def logits(prompt, position, answer, delta=delta):
            at = torch.tensor(0), torch.tensor(position % (len(prompt) - 1))
            hook = blocks_of(model.network)[layer], lambda _, hidden: hidden.index_put(at, delta, accumulate=True)
            return reference.seq2seq_logits(model.network, list(prompt[:-1]), answer, [hook])[0]

        for _ in range(5):
            essence = logits(site.essence.head, site.essence.position, [0])[0].log_softmax(-1)
            base = essence.detach() if base is None else base
            answer = logits(case.prompt, case.position(token), case.answer)
            loss = torch.nn.functional.cross_entropy(answer, torch.tensor(case.answer))
            optimizer.zero_grad()
            (loss + (essence.exp() * (essence - base)).sum()).backward()
            optimizer.step()
        assert (found - delta).norm() < 5e-3 * delta.norm()


@pytest.mark.parametrize(("token", "layers"), [("subject", [2, 3]), ("last", [5, 6])])
def test_the_closed_form_moves_the_edited_state_to_its_target(t5, token, layers):
    model, encoder = loaded(t5)
    cases = encoder.cases([QUESTION, COMPLETION])
    targets = torch.randn(2, tiny.WIDTH, generator=torch.Generator().manual_seed(0))
    metrics = {layer: KeyMetric(layer, torch.eye(tiny.INNER_WIDTH), model.fast.device) for layer in layers}
    edited = copy.deepcopy(model.network)
    for layer, change in spread_targets(
        model.fast, sites_of(encoder, cases, token), targets, layers, metrics, 1e-4
    ).items():
        edited.get_submodule(model.family.module_name(layer)).weight += change.dense()

    def state(network, case):
        seen = []
        hook = blocks_of(network)[layers[-1]], lambda _, hidden: seen.append(hidden) or hidden
        reference.seq2seq_logits(network, list(case.prompt[:-1]), [0], [hook])
        return seen[0][0, case.position(token) % (len(case.prompt) - 1)]

    moved = torch.stack([state(edited, case) - state(model.network, case) for case in cases])
    torch.testing.assert_close(moved, targets, atol=0.01, rtol=0)
