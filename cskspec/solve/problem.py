"""All that a method is given. The spec's tests and gates are not in it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from torch import Tensor

from cskspec.engine.model import Model
from cskspec.prompts.case import Case
from cskspec.prompts.corpus import Corpus
from cskspec.prompts.encoder import Encoder
from cskspec.prompts.neighbours import Neighbourhood
from cskspec.score.baseline import Scored
from cskspec.solve.statistics import key_statistics
from cskspec.spec import Edit
from cskspec.stopwatch import Stopwatch

CLOSED_FORM_EDITS = 8  # with more, the closed form moves other answers in ways that refinement does not undo


@dataclass(frozen=True)
class Problem:
    model: Model
    encoder: Encoder
    settings: Edit
    edits: list[Scored]  # wrong today
    holds: list[Scored]  # right today
    variants: list[Case]  # of the `fix` entries, under `scope: wide`
    neighbourhood: Neighbourhood
    corpus: Corpus
    stopwatch: Stopwatch
    _statistics: dict[int, Tensor] = field(default_factory=dict)

    @property
    def uses_closed_form(self) -> bool:
        """Only the closed form works at one token. Refinement trains at all of them."""
        start = self.settings.start
        few = len(self.edits) <= CLOSED_FORM_EDITS
        return self.settings.method == "memit_csk" or start == "closed_form" or (start == "auto" and few)

    def statistics(self, layers: Iterable[int]) -> dict[int, Tensor]:
        with self.stopwatch.timing("statistics"):
            # Refinement has the neighbours' own keys for short prompts.
            missing, openings = set(layers) - set(self._statistics), self.settings.method == "memit_csk"
            self._statistics.update(key_statistics(self.model, self.corpus, missing, openings=openings))
        return {layer: self._statistics[layer] for layer in layers}
