import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cskspec.errors import SpecError
from cskspec.patch.update import Update


def random(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
def test_the_sum_is_rounded_once(dtype):
    update, weight = Update(random(600, 4), 1e-3 * random(4, 30), False), random(600, 30).to(dtype)
    result = update.added_to(weight)
    assert result.dtype == dtype
    assert torch.equal(result, (weight + update.dense()).to(dtype))


@given(rank=st.integers(0, 600), spread=st.integers(0, 12), seed=st.integers(0, 100))
def test_the_product_is_accurate_however_the_factors_are_scaled(rank, spread, seed):
    scale = torch.logspace(-spread, spread, rank)
    left, right = random(20, rank, seed=seed) * scale, random(rank, 30, seed=seed + 1) / scale[:, None]
    exact = left.double() @ right.double()
    assert (Update(left, right, False).dense() - exact).norm() <= 2e-6 * exact.norm()


def test_the_product_does_not_depend_on_the_order_of_summation():
    left, right = random(40, 200), random(200, 50, seed=1)
    left, right = torch.cat([left, -left], dim=1), torch.cat([right, right])  # any rounding would leave a remainder
    order = random(400).argsort()
    assert not Update(left[:, order], right[order], False).dense().any()


@pytest.mark.parametrize("lower_half", [0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])
def test_every_bf16_value_rounds_as_in_torch(lower_half):
    upper_halves = torch.arange(-(2**15), 2**15, dtype=torch.int32) << 16
    values = (upper_halves | lower_half).view(torch.float32)
    values = values[values.bfloat16().isfinite()][None]
    result = Update.from_dense(values, False).added_to(torch.zeros_like(values, dtype=torch.bfloat16))
    assert torch.equal(result, values.bfloat16())


def test_a_change_too_small_for_bf16_rounds_away():
    weight = torch.ones(4, 4, dtype=torch.bfloat16)
    assert torch.equal(Update.from_dense(torch.full((4, 4), 1e-4), False).added_to(weight), weight)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(torch.nan, torch.float32), (1.844e19, torch.bfloat16), (1e3, torch.float16), (1e30, torch.float32)],
)
def test_nan_and_overflow_are_refused_by_name(value, dtype):
    update = Update(torch.full((4, 1), value), torch.full((1, 4), value), False)
    with pytest.raises(SpecError, match=r"patch-not-finite .*mlp\.weight"):
        update.added_to(torch.zeros(4, 4, dtype=dtype), "mlp.weight")
