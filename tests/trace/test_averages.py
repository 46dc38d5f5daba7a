import pytest
import torch

from cskspec.trace.averages import MOST_FURTHER, estimates, named_sites
from tests.support import entry, loaded


@pytest.mark.parametrize(("count", "from_tables"), [(2, 12.706), (3, 4.303), (11, 2.228), (1001, 1.962)])
def test_intervals_are_students(count, from_tables):
    values = torch.randn(count, 1, generator=torch.Generator().manual_seed(0))
    (estimate,) = estimates(list(values))
    reach = from_tables * float(values.std()) / count**0.5
    assert estimate.mean == pytest.approx(float(values.mean()), abs=1e-6)
    assert [end - estimate.mean for end in estimate.interval] == pytest.approx([-reach, reach], rel=1e-3)


def test_one_statement_gives_no_interval():
    assert estimates([torch.ones(1)])[0].interval is None


def test_positions_are_named_and_a_long_tail_is_sampled(gpt2):
    _, encoder = loaded(gpt2)
    (case,) = encoder.cases([entry("a big red cat eats" + " fish" * 30, "big red cat", "eats")])
    rows = {name: [site.position for site in sites] for name, sites in named_sites(case, "verb", "mlp").items()}
    further = rows.pop("further tokens")
    assert rows == {
        "first subject token": [1],
        "last subject token": [3],
        "first verb token": [4],
        "last verb token": [4],
        "last token": [34],
    }
    assert len(further) == MOST_FURTHER
    assert further[0] == 5 and 25 < further[-1] < 34
    assert list(named_sites(case, "subject", "severed_mlp")) == ["last subject token"]
