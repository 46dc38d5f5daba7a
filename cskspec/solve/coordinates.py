"""The coordinates that refinement works in.

In a layer's own coordinates, most of a gradient step goes into the few directions that all prompts share, so it moves
every answer at once. Whitening the keys and the outputs' gradients, as K-FAC does, makes prompts nearly orthogonal: a
step toward one answer then leaves the others alone.
"""

import torch
from torch import Tensor

from cskspec.engine.projection import Matrix, Projection
from cskspec.engine.runner import Runner
from cskspec.solve.change import Change
from cskspec.solve.metric import KeyMetric
from cskspec.solve.probe import Probe
from cskspec.solve.statistics import second_moment

RIDGE = 0.01  # of the keys' mean eigenvalue
TEXT_GRADIENTS = 0.3  # their weight beside the prompts'
DAMPING = 0.1  # of the gradients' mean eigenvalue
POWER = 0.6  # a half would whiten exactly; a little more also offsets what a case's tokens have in common


class Coordinates:
    """One layer's. In them, a case's gradient has a norm of about one whatever the model, so one rate suits all."""

    def __init__(
        self,
        runner: Runner,
        layer: int,
        prompts: Probe,
        count: int,
        text_keys: Tensor,
        text_gradients: Tensor,
        general_share: float,
    ) -> None:
        """From a probe of `count` prompts like the spec's, and the statistics of general text."""
        text_keys = text_keys.to(runner.device)
        moment = second_moment(prompts.keys).lerp_(text_keys, general_share)
        self.metric = KeyMetric(layer, moment, runner.device, RIDGE, torch.float32)
        self._keys_from_white = Projection(self.metric.whitener().to(runner.device, runner.dtype).T, None, runner.dtype)
        self._text_keys = Matrix(text_keys)  # in bf16 it would have negative eigenvalues, and training would find them
        self._text_gradients = text_gradients.to(runner.device)

        gradients = second_moment(prompts.gradients) * len(prompts.gradients) / count
        both = _unit(gradients) + TEXT_GRADIENTS * _unit(self._text_gradients)
        variances, directions = torch.linalg.eigh(both.cpu())
        scales = (variances.clamp(min=0) + DAMPING) ** -POWER
        scales /= (((gradients.cpu() @ directions) * directions).sum(0) @ scales**2).sqrt().clamp(min=1e-12)
        self.values_from_white = Projection(
            ((directions * scales) @ directions.T).to(runner.device), None, torch.float32
        )
        self._values_to_white = ((directions / scales) @ directions.T).to(runner.device)

    def plain(self, white: Change) -> Change:
        return Change(self.values_from_white(white.values.T).T, self._keys_from_white(white.keys).float())

    def white(self, plain: Change) -> Change:
        return Change(self._values_to_white @ plain.values, plain.keys @ self.metric.factor.to(plain.keys.device))

    def text_cost(self, plain: Change) -> tuple[Tensor, Change]:
        """The divergence that a change causes on general text, to second order, and its gradient."""
        pulled, spread = self._text_gradients @ plain.values, self._text_keys(plain.keys)
        sensitivity, activity = plain.values.T @ pulled, spread @ plain.keys.T  # [rank, rank]
        return (sensitivity * activity).sum() / 2, Change(pulled @ activity, sensitivity @ spread)


def _unit(moment: Tensor) -> Tensor:
    """With a mean eigenvalue of one."""
    return moment / moment.diagonal().mean().clamp(min=1e-30)


def truncated(change: Change, rank: int) -> Change:
    """The nearest change of at most this rank, with orthonormal values in order of importance."""
    basis, mixing = torch.linalg.qr(change.values.cpu())
    keys = mixing @ change.keys.cpu()
    directions = torch.linalg.eigh(keys @ keys.T).eigenvectors.flip(1)[:, :rank]
    return Change((basis @ directions).to(change.keys.device), (directions.T @ keys).to(change.keys.device))
