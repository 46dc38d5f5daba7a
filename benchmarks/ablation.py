"""What each part of `refined` adds: the default, and the same with one part changed, on one set's mistakes.

python -m benchmarks.ablation MODEL DATA [--set pep3k/inf1.json]
"""

import argparse
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from cskspec.engine.hardware import pick_device
from cskspec.engine.model import load_model
from cskspec.process import keep_freed_memory
from cskspec.prompts.corpus import Corpus
from cskspec.prompts.encoder import Encoder
from cskspec.score.baseline import Scored
from cskspec.score.judge import Judge
from cskspec.solve import coordinates, refined, refinement
from cskspec.solve.change import by_module, in_weights
from cskspec.solve.memit_csk import memit_csk
from cskspec.solve.problem import Problem
from cskspec.solve.recipes import RECIPES
from cskspec.spec import Edit, read_statements
from cskspec.stopwatch import Stopwatch
from cskspec.storage.checkpoint import locate
from cskspec.verify.side_effects import SideEffects

NARROW = RECIPES["narrow"]
VARIANTS = {
    "memit_csk": (Edit(method="memit_csk"), nullcontext()),
    "refined, from zero": (Edit(start="zero"), nullcontext()),
    "refined, from the closed form": (Edit(start="closed_form"), nullcontext()),
    "without neighbours": (
        Edit(start="zero"),
        patch.dict(RECIPES, narrow=replace(NARROW, mix=replace(NARROW.mix, neighbour_weight=0.0))),
    ),
    "keys whitened on general text alone": (
        Edit(start="zero"),
        patch.dict(RECIPES, narrow=replace(NARROW, general_share=1.0)),
    ),
    "outputs not whitened": (Edit(start="zero"), patch.object(coordinates, "POWER", 0.0)),
    "general text not held": (
        Edit(start="zero", statistics_weight=1e-3),
        patch.object(refinement, "MOST_TEXT_WEIGHT", 0.0),
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path, help="the folder that holds plausibility/")
    parser.add_argument("--set", default="pep3k/inf1.json")
    options = parser.parse_args()
    keep_freed_memory()  # as the command line does

    model = load_model(locate(options.model), pick_device())
    encoder = Encoder(model)
    judge, corpus = Judge(model.exact, encoder), Corpus(model, encoder)
    cases, answers = judge.settle(encoder.cases(read_statements(options.data / "plausibility" / options.set)))
    edits = [
        Scored("fix", case, answer, False) for case, answer in zip(cases, answers, strict=True) if not answer.right
    ]
    right = [case for case, answer in zip(cases, answers, strict=True) if answer.right]
    posed = Problem(model, encoder, Edit(), edits, {}, corpus, Stopwatch())
    side_effects = SideEffects(model, encoder, corpus.held_out, posed.neighbourhood)
    print(f"{len(edits)} mistakes, {len(right)} right rows")

    for name, (settings, change) in VARIANTS.items():
        problem = Problem(model, encoder, settings, edits, {}, corpus, Stopwatch())
        started = time.perf_counter()
        with change:
            if settings.method == "memit_csk":
                changes = by_module(model.fast, memit_csk(problem, "verb", [0, 1, 2]))
            else:
                changes = refined.refined(problem, "verb", [1, 2, 3, 4, 5])
        seconds = time.perf_counter() - started - problem.stopwatch.read()["statistics"]
        with in_weights(model.exact, changes):
            efficacy = mean(margin > 0 for margin in judge.margins([each.case for each in edits]))
            relapse = mean(margin <= 0 for margin in judge.margins(right))
            (flipped, neighbours), _ = side_effects.spillover()
            rise = side_effects.perplexity_rise()
        print(f"{name}: efficacy {efficacy:.1%}, relapse {relapse:.1%}, spillover {flipped / neighbours:.1%}", end="")
        print(f", perplexity rise {rise:.2%}, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
