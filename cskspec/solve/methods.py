"""The methods by name. Each is a function from a plan to weight updates, and nothing after it knows which one ran."""

from collections.abc import Callable, Mapping, Sequence

from cskspec.patch.update import Update
from cskspec.solve.change import Change, as_updates, by_module
from cskspec.solve.memit_csk import memit_csk
from cskspec.solve.mend.method import mend
from cskspec.solve.problem import Problem
from cskspec.solve.refined import refined
from cskspec.solve.repair import repair
from cskspec.spec.entry import Token

Method = Callable[[Problem, Token, Sequence[int]], dict[str, Update]]


def solve(problem: Problem, token: Token, layers: Sequence[int]) -> dict[str, Update]:
    """By module name."""
    return _METHODS[problem.settings.method](problem, token, layers)


def _in_updates(method: Callable[[Problem, Token, Sequence[int]], Mapping[str, Change]]) -> Method:
    return lambda problem, token, layers: as_updates(problem.model.fast, method(problem, token, layers))


_METHODS: dict[str, Method] = {
    "refined": _in_updates(refined),
    "memit_csk": _in_updates(lambda problem, *plan: by_module(problem.model.fast, memit_csk(problem, *plan))),
    "finetune": lambda problem, _token, layers: repair(problem, layers),
    "mend": _in_updates(lambda problem, *_: mend(problem)),
}
