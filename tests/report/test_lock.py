import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from cskspec.report.lock import render_lock
from tests.report.samples import AWKWARD, failing, passing, row


def test_the_lock_holds_what_was_resolved_and_what_changed():
    lock = yaml.safe_load(render_lock(passing()))
    assert (lock["token"], lock["layers"], lock["settings"]) == ("verb", [1, 2], {"seed": 0, "steps": 19})
    assert (lock["digest"], lock["base"]) == (passing().digest, passing().base)
    assert lock["fix"] == [
        {
            "statement": "Oil extinguishes fire",
            "roles": {"subject": "Oil", "verb": "extinguishes", "object": "fire"},
            "before": "True",
            "after": "False",
            "margin": 1,
        }
    ]


def test_a_missed_entry_shows_what_was_wanted():
    missed = yaml.safe_load(render_lock(failing()))["fix"][1]
    assert (missed["wanted"], missed["after"], missed["margin"]) == ("False", "True", -1)


def test_moved_files_new_tests_and_another_machine_change_nothing():
    here = passing(entries=[row(margin=1.001)], settings={"seed": 0, "steps": 19, "statistics_text": "a.txt"})
    there = passing(
        entries=[row(line=40, margin=0.98), row("Ice cools tea", 50, "test", "broken")],
        settings={"statistics_text": "data/a.txt", "steps": 19, "seed": 0},
        spec="specs/moved.yaml",
        model="../base",
        device="cuda",
        seconds={"total": 99.0},
    )
    assert render_lock(here) == render_lock(there)


@given(st.text())
@example(AWKWARD)
def test_any_text_reads_back(text):
    assert yaml.safe_load(render_lock(passing(entries=[row(text)])))["fix"][0]["statement"] == text
