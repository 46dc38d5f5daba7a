"""All that a method is given. The spec's tests and gates are not in it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from torch import Tensor

from cskspec.engine.model import Model
from cskspec.prompts.case import Case
from cskspec.prompts.corpus import Corpus
from cskspec.prompts.drills import is_plain_fact
from cskspec.prompts.encoder import Encoder
from cskspec.prompts.neighbours import Neighbourhood
from cskspec.score.baseline import Scored
from cskspec.solve.mend.editor import Editor
from cskspec.solve.metric import KeyMetric
from cskspec.solve.statistics import key_statistics
from cskspec.spec import Edit
from cskspec.spec.entry import Token
from cskspec.stopwatch import Stopwatch

CLOSED_FORM_EDITS = 8  # with more, the closed form moves other answers in ways that refinement does not undo
LEAST_FACT_RANK = 3  # two for a unit, and one for refinement
METRICS_KEPT = 12  # layers. One takes 0.2 GB on GPT-2 Large


@dataclass(frozen=True)
class Problem:
    model: Model
    encoder: Encoder
    settings: Edit
    given: Sequence[Scored]  # the `fix`, `also` and `keep` entries
    widened: Mapping[Scored, Sequence[Case]]  # their variants, under `scope: wide`
    corpus: Corpus
    stopwatch: Stopwatch
    editor: Editor | None = None  # for `mend`
    # Work that a copy with other settings shares, as the trials of a search do.
    _statistics: dict[int, Tensor] = field(default_factory=dict)
    _metrics: dict[int, KeyMetric] = field(default_factory=dict)  # the most recently used last
    _targets: dict[tuple[Token, int, Edit], Tensor] = field(default_factory=dict)

    @cached_property
    def edits(self) -> list[Scored]:
        """What is wrong today."""
        return [each for each in self.given if each.is_edit]

    @cached_property
    def holds(self) -> list[Scored]:
        """What is right today."""
        return [each for each in self.given if not each.is_edit]

    @cached_property
    def variants(self) -> list[Case]:
        return [case for each in self.given for case in self.widened.get(each, ())]

    @cached_property
    def facts(self) -> dict[Scored, None]:
        """The entries that a wide scope ties to their subjects, in order. None unless most edits are such facts."""
        settings, top = self.settings, self.model.fast.depth - 1
        wanted = settings.method == "refined" and settings.role_sought in ("auto", "subject")
        has_room = (settings.rank or LEAST_FACT_RANK) >= LEAST_FACT_RANK and settings.layers != (top,)
        if not (wanted and has_room and self.model.family.inputs):
            return {}
        facts = dict.fromkeys(each for each in self.given if each in self.widened and is_plain_fact(each.case))
        return facts if 2 * sum(each in facts for each in self.edits) > len(self.edits) else {}

    @property
    def left_narrow(self) -> list[Scored]:
        """The entries that a wide scope found no way to vary."""
        return [each for each, variants in self.widened.items() if not variants and each not in self.facts]

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        return self.neighbourhood_of(self.edits)

    def neighbourhood_of(self, some: Sequence[Scored]) -> Neighbourhood:
        edits, spoken_for = ([each.case.entry for each in part] for part in (some, self.given))
        variants, facts = [case.entry for case in self.variants], [each.case.entry for each in self.facts]
        return Neighbourhood(edits, spoken_for, variants, self.corpus.prose, facts)

    @property
    def uses_closed_form(self) -> bool:
        """Only the closed form works at one token. Refinement and fine-tuning train at all of them."""
        method, start = self.settings.method, self.settings.start
        few = len(self.edits) <= CLOSED_FORM_EDITS and not self.facts
        return method == "memit_csk" or (method == "refined" and (start == "closed_form" or (start == "auto" and few)))

    def statistics(self, layers: Iterable[int]) -> dict[int, Tensor]:
        with self.stopwatch.timing("statistics"):
            # Refinement has the neighbours' own keys for short prompts.
            missing, openings = set(layers) - set(self._statistics), self.settings.method == "memit_csk"
            self._statistics.update(key_statistics(self.corpus, missing, openings=openings))
        return {layer: self._statistics[layer] for layer in layers}

    def metrics(self, layers: Sequence[int]) -> dict[int, KeyMetric]:
        """The statistics, factored."""
        for layer, moment in self.statistics(layers).items():
            known = self._metrics.pop(layer, None)
            self._metrics[layer] = known or KeyMetric(layer, moment, self.model.fast.device)
        metrics = {layer: self._metrics[layer] for layer in layers}
        for layer in list(self._metrics)[:-METRICS_KEPT]:
            del self._metrics[layer]
        return metrics

    def targets(self, token: Token, layer: int, find: Callable[[], Tensor]) -> Tensor:
        """They depend on a window's last layer only, so windows that end alike share them."""
        if (key := (token, layer, self.settings)) not in self._targets:
            self._targets[key] = find()
        return self._targets[key]
