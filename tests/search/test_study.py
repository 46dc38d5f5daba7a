from cskspec.plan.candidates import Candidate
from cskspec.search.space import Point, Space
from cskspec.search.study import Study

PLACES = [Candidate(token, (start, start + 1), "") for token in ("subject", "verb") for start in range(len(token) // 2)]
POINTS = [Point(place, (("learning_rate", rate / 10),)) for place in PLACES for rate in range(1, 7)]
SPACE = Space(POINTS, first_choices=[POINTS[4], POINTS[22]])


def order(seed, trials):
    study, tried = Study(SPACE, seed), []
    for _ in range(trials):
        tried.append(point := study.ask())
        study.tell(point, (point.place.token == "verb") - abs(point.values["learning_rate"] - 0.2))
    return tried


def test_it_tries_the_first_choices_and_then_every_point_once():
    tried = order(0, len(POINTS))
    assert tried[:2] == SPACE.first_choices and set(tried) == set(POINTS)


def test_the_order_follows_the_seed_whatever_the_number_of_trials():
    assert order(0, 12)[:9] == order(0, 9) != order(1, 9)


def test_it_goes_where_the_scores_are_high():
    guided = [point.place.token for seed in range(3) for point in order(seed, 12)[6:]]
    assert guided.count("verb") > guided.count("subject")  # though it has the fewer points
