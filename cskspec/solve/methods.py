"""The methods by name. Each is a function from a plan to weight updates, and nothing after it knows which one ran."""

from collections.abc import Callable, Mapping, Sequence

from cskspec.engine.projection import is_transposed
from cskspec.patch.update import Update
from cskspec.solve.change import Change
from cskspec.solve.memit_csk import memit_csk
from cskspec.solve.mend.method import mend
from cskspec.solve.problem import Problem
from cskspec.solve.refined import refined
from cskspec.solve.repair import repair
from cskspec.spec.entry import Token


def solve(problem: Problem, token: Token, layers: Sequence[int]) -> dict[str, Update]:
    """By module name."""
    return _METHODS[problem.settings.method](problem, token, layers)


def _by_layer(problem: Problem, changes: Mapping[int, Change]) -> dict[str, Update]:
    return _by_name(problem, {problem.model.family.module_name(layer): change for layer, change in changes.items()})


def _by_name(problem: Problem, changes: Mapping[str, Change]) -> dict[str, Update]:
    updates = {}
    for name, (values, keys) in changes.items():
        transposed = is_transposed(problem.model.network.get_submodule(name))
        left, right = (keys.T, values.T) if transposed else (values, keys)
        updates[name] = Update(left, right, transposed)
    return updates


_METHODS: dict[str, Callable[[Problem, Token, Sequence[int]], dict[str, Update]]] = {
    "refined": lambda problem, token, layers: _by_layer(problem, refined(problem, token, layers)),
    "memit_csk": lambda problem, token, layers: _by_layer(problem, memit_csk(problem, token, layers)),
    "finetune": lambda problem, _token, layers: repair(problem, layers),
    "mend": lambda problem, _token, _layers: _by_name(problem, mend(problem)),
}
