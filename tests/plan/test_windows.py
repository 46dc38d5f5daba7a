import pytest

from cskspec.plan.windows import window
from cskspec.spec import LayerRule

EFFECTS = [0.1, 0.0, 0.1, 0.9, 0.1, 0.0, 0.5, 0.6, 0.5, 0.0]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"rule": "max_effect", "window": 3}, (1, 2, 3)),
        ({"rule": "max_effect", "window": 5}, (0, 1, 2, 3, 4)),
        ({"rule": "max_effect", "window": 3, "within": "4..9"}, (5, 6, 7)),
        ({"rule": "max_moving_average", "window": 3}, (6, 7, 8)),
        ({"rule": "max_moving_average", "window": 3, "shift": -1}, (5, 6, 7)),
        ({"rule": "max_moving_average", "window": 3, "shift": 5}, (7, 8, 9)),
        ({"rule": "max_moving_average", "window": 5, "within": "2..3"}, (2, 3)),
        ({"rule": "earliest", "window": 3, "shift": 1}, (1, 2, 3)),
    ],
)
def test_each_rule_finds_its_window(rule, expected):
    assert window(LayerRule.model_validate(rule), EFFECTS) == expected
