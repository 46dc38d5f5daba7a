"""What a patch does to inputs that the spec does not mention: neighbours of the edits, and general text."""

import math
from collections.abc import Sequence
from itertools import islice

import torch

from cskspec.engine import team
from cskspec.engine.forest import Tokens, batches
from cskspec.engine.model import Model
from cskspec.engine.runner import Runner
from cskspec.english import is_fit_to_show
from cskspec.prompts.encoder import Encoder
from cskspec.prompts.neighbours import Neighbourhood
from cskspec.report.record import Flip
from cskspec.score.judge import Judge
from cskspec.score.readout import text_log_probabilities
from cskspec.verify.gates import Share

NEIGHBOURS = 400
NEIGHBOUR_TOKENS = 8000  # in all, so that long prompts get fewer
FLIPS_SHOWN = 20


class SideEffects:
    """Make this on the base model, and ask it on the patched one."""

    def __init__(self, model: Model, encoder: Encoder, texts: Sequence[Tokens], neighbourhood: Neighbourhood) -> None:
        self._runner, self._encoder, self._texts = model.exact, encoder, texts
        self._judge = Judge(model.exact, encoder)
        drawn = encoder.fitting(list(islice(neighbourhood.held_out(), NEIGHBOURS)))
        sample = next(batches(drawn, lambda case: case.own_tokens, NEIGHBOUR_TOKENS), [])
        self._neighbours = self._judge.anchored(sample)

        def measure() -> dict[str, torch.Tensor]:
            return {"surprise": torch.tensor(mean_surprise(self._runner, encoder, texts), dtype=torch.float64)}

        self._surprise = float(team.cached("surprise", model.cache_key("surprise", texts), measure)["surprise"])

    @property
    def neighbour_count(self) -> int:
        return len(self._neighbours)

    def spillover(self) -> tuple[Share, list[Flip]]:
        flipped = self._judge.flipped(self._neighbours)
        shown = [case for case in flipped if is_fit_to_show(case.entry.text)][:FLIPS_SHOWN]
        flips = [
            Flip(text=case.entry.text, before=case.names[case.wanted or 0], after=after.text, near=case.entry.location)
            for case, after in zip(shown, self._judge.answers(shown), strict=True)
        ]
        return Share(len(flipped), len(self._neighbours)), flips

    def perplexity_rise(self) -> float:
        rise = mean_surprise(self._runner, self._encoder, self._texts) - self._surprise
        return math.expm1(rise if rise < 30 else 30)  # NaN too becomes a figure that fails


@torch.no_grad()
def mean_surprise(runner: Runner, encoder: Encoder, texts: Sequence[Tokens]) -> float:
    """The logarithm of the perplexity."""
    jobs = list(batches(texts, len, runner.budget))
    parts = team.each(lambda batch: text_log_probabilities(runner, encoder, batch).cpu(), jobs)
    return -float(torch.cat(parts).double().mean())
