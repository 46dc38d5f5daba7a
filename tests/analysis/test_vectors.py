import numpy as np
import pytest

from cskspec.analysis import clusters
from cskspec.analysis.alignment import map_stems, score_map
from cskspec.analysis.geometry import nearest, standardised, unit
from cskspec.analysis.layout import lay_out
from cskspec.analysis.reducer import Reducer


def blobs(sizes, width=16, spread=0.1):
    chance, groups = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    groups = chance.permutation(groups)
    return unit(np.eye(width)[groups] + chance.normal(0, spread, (len(groups), width))).astype(np.float32), groups


def aligned(stems, targets, right, texts=None):
    stems, targets = standardised(stems), standardised(targets)
    texts = texts or [str(index) for index in range(len(stems))]
    return score_map(map_stems(stems, targets, right, texts), targets, right, [None] * len(stems))


def test_a_map_that_can_fit_anything_scores_nothing_held_out():
    stems, targets = np.random.default_rng(0).normal(size=(2, 100, 300))
    found = aligned(stems, targets, np.ones(100, bool))
    assert found.on_fitted > 0.8
    assert abs(found.held_out) < 0.05


def test_a_repeated_question_does_not_give_itself_away():
    stems, targets = np.random.default_rng(0).normal(size=(2, 100, 300)).repeat(3, axis=1)
    assert aligned(stems, targets, np.ones(300, bool), [str(index // 3) for index in range(300)]).held_out < 0.2


def test_a_true_map_is_found_from_the_right_answers_alone():
    chance = np.random.default_rng(0)
    stems, right = chance.normal(size=(300, 12)), np.arange(300) < 120
    targets = stems @ chance.normal(size=(12, 12)) * np.where(right, 1, -1)[:, None]
    found = aligned(stems, targets, right)
    assert found.held_out > 0.95
    assert found.on_mistakes < -0.9
    assert abs(found.baseline) < 0.1


def test_with_too_few_right_answers_there_is_no_map():
    stems, targets = np.random.default_rng(0).normal(size=(2, 20, 4))
    assert aligned(stems, targets, np.arange(20) < 2).held_out is None


@pytest.mark.parametrize("leaves", [600, 20])
def test_clusters_are_the_groups_from_the_largest_down(leaves, monkeypatch):
    monkeypatch.setattr(clusters, "MAX_LEAVES", leaves)
    vectors, groups = blobs([60, 40, 20])
    rows = np.concatenate([np.arange(120), np.arange(10)])
    assert clusters.cluster(vectors, rows, 3).tolist() == groups[rows].tolist()


@pytest.mark.parametrize(("rows", "labels"), [([], []), ([4, 4], [0, 0]), ([1, 2, 2], [1, 0, 0])])
def test_there_are_no_more_clusters_than_texts(rows, labels):
    assert clusters.cluster(blobs([3, 3])[0], np.array(rows, int), 5).tolist() == labels


def share_beside_their_own(points, groups):
    apart = np.linalg.norm(np.array(points)[:, None] - np.array(points), axis=2)
    return (groups[apart.argsort(1)[:, 1:4]] == groups[:, None]).mean()


def test_umap_keeps_neighbours_and_follows_labels():
    vectors, groups = blobs([30, 30, 30])
    labels = np.arange(90) % 2
    plain, supervised = (lay_out(Reducer(), vectors, vectors[:, ::-1], each) for each in ([None] * 90, labels.tolist()))
    assert share_beside_their_own(plain.stems, groups) == share_beside_their_own(plain.targets, groups) == 1
    assert share_beside_their_own(plain.stems, labels) < 0.7 < 0.9 < share_beside_their_own(supervised.stems, labels)
    assert 0 <= np.min(plain.stems) < np.max(plain.stems) <= 1


def test_the_stems_are_turned_to_face_the_answers():
    vectors, _ = blobs([4, 3, 2])
    layout = lay_out(Reducer(), vectors, -vectors, [None] * 9)
    np.testing.assert_allclose(layout.stems, layout.targets, atol=1e-3)


def test_equal_answers_lie_close_but_not_on_one_another():
    vectors, _ = blobs([2, 2, 2])
    points = np.array(lay_out(Reducer(), vectors, vectors[[0, 0, 1, 2, 3, 4]], [None] * 6).targets)
    assert 0 < np.linalg.norm(points[0] - points[1]) < 0.03


def test_the_nearest_come_in_order():
    vectors, _ = blobs([700, 700])
    places, distances = nearest(vectors, vectors, 4)
    np.testing.assert_allclose(distances, np.sort(1 - vectors @ vectors.T)[:, :4], atol=1e-5)
    assert places[:, 0].tolist() == list(range(1400))
