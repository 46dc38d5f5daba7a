import json
import time
from threading import Event

import pytest

import cskspec
from cskspec.studio.attributor import Attributor
from cskspec.studio.tasks import Tasks


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def listed(studio, **filters):
    return studio("selection", filters=filters)["listed"]


def test_filters_narrow_together(studio):
    assert listed(studio) == list(range(12))
    assert listed(studio, relation="Desires") == [2, 5]
    assert listed(studio, relation="") == [6, 7, 8, 9, 10]
    assert listed(studio, search="keep") == [0, 1]
    assert listed(studio, search="where", relation="AtLocation", lasso=[4, 3, 2, 99], cluster=[0, 4]) == [4]
    assert listed(studio, lasso=[]) == listed(studio, changed=True) == []


def test_a_view_is_not_narrowed_by_its_own_filter(studio):
    reply = studio("selection", filters={"search": "where", "relation": "AtLocation", "right": False})
    rows = studio("rows", indices=reply["selected"])
    assert [(bar["name"], bar["count"]) for bar in reply["relations"]] == [("AtLocation", 4), ("Desires", 1)]
    assert (reply["summary"]["count"], reply["summary"]["right"]) == (4, sum(row["right"] for row in rows))
    assert reply["histogram"]["count"] == len(reply["listed"])
    assert reply["listed"] == reply["mistakes"] == [row["index"] for row in rows if not row["right"]]


def test_each_bar_lists_as_many_as_it_shows(studio):
    until(lambda: studio("status")["explained"] == 12)
    reply = studio("selection")
    assert [len(listed(studio, hit=hit)) for hit in (True, False)] == [
        reply["summary"][key] for key in ("hits", "misses")
    ]
    bars = reply["histogram"]["content_concepts"]
    assert bars
    for concept, count in bars:
        assert len(listed(studio, concept=concept)) == count


def test_each_row_of_clusters_divides_the_selection(studio):
    subsets = studio("subsets", filters={"relation": "AtLocation"}, clusters=[1, 2, 3])
    for row, count in {"concepts": 1, "stems": 2, "targets": 3}.items():
        assert len(subsets[row]) == count
        assert sorted(index for cluster in subsets[row] for index in cluster["members"]) == [0, 1, 3, 4, 11]
    assert studio("subsets", filters={"lasso": []})["stems"] == []


def test_an_edited_question_is_run_as_the_data_would_be(studio):
    other = studio("instance", index=4, explain=True)
    edited = studio("instance", index=0, edited={key: other[key] for key in ("text", "choices")} | {"answer": "road"})
    assert edited["answer"]["probabilities"] == pytest.approx(other["answer"]["probabilities"], abs=1e-4)
    assert edited["unedited"]["text"] == "where is milk kept"
    assert len(other["explanation"]["words"]) == 4


def test_attributions_begin_with_the_focus_and_wait_while_held(gpt2, files, tmp_path, monkeypatch):
    monkeypatch.setenv("CSKSPEC_CACHE", str(tmp_path))
    with cskspec.analyse(gpt2, files["data"], vectors=gpt2) as analysis:
        order, may_start, explain = [], Event(), analysis.explain
        monkeypatch.setattr(analysis, "prepare", may_start.wait)
        monkeypatch.setattr(analysis, "explain", lambda indices: (order.extend(indices), explain(indices)))
        attributor = Attributor(analysis, Tasks())
        attributor.focus(analysis, [7, 3])
        with attributor.held():
            may_start.set()
            analysis.layout()
            explain([1])
            time.sleep(0.1)
            assert order == []
        until(lambda: not analysis.unexplained())
        attributor.close()
    assert order == [7, 3, 0, 2, 4, 5, 6, 8, 9, 10, 11]


def test_an_edit_keeps_the_other_right_answers_unless_it_picks_another(start, tmp_path):
    edited = {"text": "where is bread", "choices": ["fridge", "table", "car"]}
    row = {"prompt": "where is milk", "choices": edited["choices"], "answer": ["fridge", "table"]}
    (tmp_path / "two.json").write_text(json.dumps([row]))
    studio = start(data=tmp_path / "two.json")
    found = [studio("instance", index=0, edited=edited | {"answer": each})["answers"] for each in ("fridge", "car")]
    assert found == [["fridge", "table"], ["car"]]
