"""Keys in whitened coordinates, where the cost of a change to a weight is its plain norm."""

import torch
from torch import Tensor
from torch.linalg import solve_triangular

from cskspec.engine.hardware import solver_device
from cskspec.errors import Diagnostic, RunError

RIDGE = 1e-4  # of the mean diagonal: keeps a dead unit from making the moment singular


class KeyMetric:
    """A second moment C, as its Cholesky factor L. It is factored once, however many solves use it."""

    def __init__(
        self, layer: int, moment: Tensor, device: torch.device, ridge: float = RIDGE, dtype: torch.dtype = torch.float64
    ) -> None:
        system = moment.to(solver_device(device)).to(dtype, copy=True)
        system.diagonal().add_(ridge * system.diagonal().mean())
        self.factor, failure = torch.linalg.cholesky_ex(system)
        if failure or not self.factor.diagonal().isfinite().all():
            message = f"the key statistics of layer {layer} cannot be inverted"
            hint = "Check the model for NaN or a dead layer, or choose other layers."
            raise RunError(Diagnostic("singular-statistics", message, hint))

    def least_squares(self, keys: Tensor, weight: float) -> Tensor:
        """`Kᵀ (weight·C + K Kᵀ)⁻¹` for keys given as rows: `[sites, key width]`."""
        white = solve_triangular(self.factor, keys.to(self.factor.device).to(self.factor.dtype).T, upper=False).T
        # (wI + Z Zᵀ)⁻¹ Z = Z (wI + Zᵀ Z)⁻¹, so the smaller of the two systems is solved.
        few = len(white) <= white.shape[1]
        system = white @ white.T if few else white.T @ white
        system.diagonal().add_(weight)
        solved = torch.linalg.solve(system, white, left=few)
        return solve_triangular(self.factor, solved, upper=False, left=False).float().to(keys.device)  # type: ignore[no-any-return]

    def whitener(self) -> Tensor:
        """L⁻¹"""
        identity = torch.eye(len(self.factor), dtype=self.factor.dtype, device=self.factor.device)
        return solve_triangular(self.factor, identity, upper=False)  # type: ignore[no-any-return]
