"""What a search may vary, and every point that it may try."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product, zip_longest
from typing import Any

from cskspec.errors import Location
from cskspec.plan.candidates import Candidate, candidates_for, tokens_for
from cskspec.plan.choose import choose
from cskspec.solve.problem import Problem
from cskspec.spec import Edit

_SEARCHED = {
    "memit_csk": ("token", "layers", "learning_rate"),
    "refined": ("layers",),
    "finetune": ("learning_rate", "batch_size"),
    "mend": (),
}
# Rates lie on a grid, so that trials share their targets. Each grid spans the paper's best rates for its method.
_TARGET_RATES = (0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0)
_WEIGHT_RATES = (1e-6, 2e-6, 3e-6, 5e-6, 1e-5, 2e-5, 3e-5, 5e-5, 1e-4, 2e-4, 3e-4)
_BATCH_SIZES = (4, 8, 16, 32, 64)


@dataclass(frozen=True)
class Point:
    place: Candidate
    settings: tuple[tuple[str, float], ...]  # the other keys of `edit` that are searched

    @property
    def values(self) -> dict[str, Any]:
        return {"token": self.place.token, "layers": self.place.layers, **dict(self.settings)}


@dataclass(frozen=True)
class Space:
    points: Sequence[Point]
    first_choices: Sequence[Point]  # each rule's own window, with the default settings


def open_keys(edit: Edit) -> list[str]:
    """The keys of `edit` that matter to its method, less those that the spec pins."""
    is_open = {
        "token": edit.token == "auto" and not edit.prefer,
        "layers": edit.layers == "auto",
        **{key: key not in edit.model_fields_set for key in ("learning_rate", "batch_size")},
    }
    return [key for key in _SEARCHED[edit.method] if is_open[key]]


def space_of(problem: Problem, layers_at: Location) -> Space:
    edit = problem.settings
    scales: dict[str, Sequence[float]] = {
        "learning_rate": _WEIGHT_RATES if edit.method == "finetune" else _TARGET_RATES,
        # All the batches that hold every mistake are alike.
        "batch_size": [size for size in _BATCH_SIZES if size < 2 * len(problem.edits) or size == edit.batch_size],
    }
    keys = [key for key in open_keys(edit) if key in scales]
    grid = [tuple(zip(keys, values, strict=True)) for values in product(*(scales[key] for key in keys))]
    defaults = tuple((key, getattr(edit, key)) for key in keys)
    places = _places(problem, layers_at)
    return Space(
        [Point(place, settings) for place in places for settings in grid],
        [Point(place, defaults) for place in places if not place.shifted],
    )


def _places(problem: Problem, layers_at: Location) -> list[Candidate]:
    """Each token's first choice, then each one's second, and so on."""
    if problem.settings.method == "finetune":
        plan = choose(problem, layers_at)
        return [Candidate(plan.token, tuple(plan.layers), "every matrix of these layers")]
    _, by_token = candidates_for(problem, tokens_for(problem, layers_at))
    places: dict[object, Candidate] = {}
    for place in (place for rank in zip_longest(*by_token.values()) for place in rank if place):
        # Refinement changes every token, so a window is tried once, whichever trace gave it.
        places.setdefault(place.layers if problem.settings.method == "refined" else place, place)
    return list(places.values())
