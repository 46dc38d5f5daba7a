"""Turns chosen units into detectors, by a change to their rows of the MLP's input matrices."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from cskspec.engine.forest import Tokens
from cskspec.engine.projection import as_matrix
from cskspec.engine.runner import Runner
from cskspec.solve.change import Change
from cskspec.solve.facts.detectors import Detectors, Examples, are_quiet
from cskspec.solve.facts.groups import Group
from cskspec.solve.facts.mentions import Mentions, inputs_at_ends
from cskspec.solve.problem import Problem
from cskspec.spec.entry import Entry

NEAR_TOKENS = 16


def wire(
    problem: Problem,
    groups: Sequence[Group],
    units: Mapping[int, Tensor],
    text: Mapping[int, Tensor],
    prefixes: Sequence[str],
) -> dict[str, Change]:
    """The groups get the `units` of each layer in turn. `text` is the input statistics.

    Gives nothing if a layer cannot tell the subjects from general text.
    """
    runner, seed = problem.model.fast, problem.settings.seed
    by_group = [_wordings_by_subject(group) for group in groups]
    wordings = list(chain.from_iterable(by_group))
    # Few subjects cannot show how a subject varies, so others stand in.
    strangers = problem.neighbourhood_of(list(problem.facts)).for_solver(seed)
    stand_ins = islice((each for each in strangers if each.topic), max(0, 2 * runner.width // 3 - len(wordings)))
    subjects = Mentions(problem.encoder, prefixes, seed).of([*wordings, *([entry] for entry in stand_ins)])
    # Near misses also come free: a name less its last token, and a prompt up to one of its last tokens.
    prompts = (fact.case.prompt for group in groups for fact in group.facts)
    misses = {each[: end + 1] for each in prompts for end in range(len(each))[-NEAR_TOKENS:]}
    misses.update(mention[:-1] for subject in subjects for mention in subject.mentions)
    texts = sorted(misses.union(*(chain(*subject) for subject in subjects)))
    states, row_of = inputs_at_ends(runner, texts, list(units)), {text: row for row, text in enumerate(texts)}

    def at(place: int, some: Iterable[Tokens]) -> Tensor:
        return states[[row_of[text] for text in some], place].float()

    remaining = iter(subjects)
    own = iter([list(islice(remaining, len(its))) for its in by_group])
    changes: dict[str, Change] = {}
    for place, (layer, chosen) in enumerate(units.items()):
        mentioned = [at(place, subject.mentions) for subject in subjects if subject.mentions]
        detectors = Detectors(layer, mentioned, at(place, sorted(misses)), text[layer])
        examples = [
            Examples(*(at(place, chain(*part)) for part in zip(*its, strict=True))) for its in islice(own, len(chosen))
        ]
        rows = dict(_rows(runner, layer, chosen, detectors, examples))
        name, weight = next(iter(input_matrices(runner, layer).items()))
        if not are_quiet(weight[chosen] + rows[name].keys[: len(chosen)], text[layer]):
            return {}
        changes |= rows
    return changes


def input_matrices(runner: Runner, layer: int) -> dict[str, Tensor]:
    """`[out, in]` by module name, in fp32 on the CPU."""
    names = (f"{runner.family.block_name(layer)}.{name}" for name in runner.family.inputs)
    return {name: as_matrix(runner.model.get_submodule(name)).float().cpu() for name in names}


def _wordings_by_subject(group: Group) -> list[list[Entry]]:
    wordings: dict[str, list[Entry]] = defaultdict(list)
    for fact, variants in group.facts.items():
        wordings[fact.case.entry.topic] += [fact.case.entry, *variants]
    return list(wordings.values())


def _rows(
    runner: Runner, layer: int, units: Tensor, detectors: Detectors, examples: Sequence[Examples]
) -> Iterator[tuple[str, Change]]:
    """A unit's first row decides whether it fires. In a gated MLP it has a second, which is made constant."""
    kinds = iter([detectors.gate, detectors.constant])
    for name, weight in input_matrices(runner, layer).items():
        bias = runner.model.get_submodule(name).bias
        biases = bias.tolist() if isinstance(bias, Tensor) else [0.0] * len(weight)
        rows, wanted = [], []
        for first in range(0, len(weight), runner.key_width()):
            fit = next(kinds)
            for row, its in zip((first + units).tolist(), examples, strict=True):
                rows.append(row)
                wanted.append(fit(its, biases[row]))
        yield name, Change(one_hot(torch.tensor(rows), len(weight)).T.float(), torch.stack(wanted) - weight[rows])
