"""Checks of a command's options, made in the API so that the command line and Python get the same errors."""

from collections.abc import Mapping

from cskspec.errors import Diagnostic, SpecError
from cskspec.workers import is_alone


def require_options(command: str, needs: Mapping[str, bool]) -> None:
    """`needs` maps each message to whether its need is met. One error names all that are not."""
    if unmet := [need for need, met in needs.items() if not met]:
        raise SpecError(*(Diagnostic("bad-option", need, f"See `cskspec {command} --help`.") for need in unmet))


def seed_needs(seed: int) -> dict[str, bool]:
    return {f"--seed must be from 0 to {2**32 - 1}": 0 <= seed < 2**32}


def training_needs(learning_rate: float, seed: int) -> dict[str, bool]:
    return {
        "--learning-rate must lie between 0 and 1": 0 < learning_rate < 1,
        "training takes one process, so start it without torchrun": is_alone(),
        **seed_needs(seed),
    }


def require_converged(command: str, finite: bool) -> None:
    require_options(command, {"training diverged; lower --learning-rate": finite})
