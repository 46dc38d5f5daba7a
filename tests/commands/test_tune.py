"""`cskspec tune`, on a tiny real model."""

import pytest

import cskspec
from cskspec.search import objective
from cskspec.solve import memit_csk, problem

MEMIT = {"method": "memit_csk", "statistics_weight": 20, "clamp": 4, "prefixes": 0, "steps": 5}
QUICK = MEMIT | {"token": "verb", "layers": "0..1"}


@pytest.fixture
def watch(monkeypatch):
    """`watch(module, name)` gives a list that gathers the arguments of each call."""

    def start(module, name):
        real, calls = getattr(module, name), []
        monkeypatch.setattr(module, name, lambda *given, **named: calls.append(given) or real(*given, **named))
        return calls

    return start


def test_the_written_spec_compiles_to_what_the_winner_scored(spec, rows, tmp_path, watch):
    fix = [rows[2] | {"label": False}, rows[38] | {"label": True}, *rows[10:30]]
    factored, searched = watch(problem, "KeyMetric"), watch(memit_csk, "find_targets")
    tuning = cskspec.tune(spec(fix=fix, keep=None, edit=MEMIT), tmp_path / "out/best.csk", trials=4)
    assert [trial.token for trial in tuning.trials[:3]] == ["subject", "verb", "object"]
    assert sorted(layer for layer, *_ in factored) == sorted({each for trial in tuning.trials for each in trial.layers})
    assert len(searched) == len({(each.token, each.layers[-1], *each.settings.values()) for each in tuning.trials})

    winner, report = tuning.winner, cskspec.compile(tuning.spec, tmp_path)
    assert winner.f1 == max(trial.f1 for trial in tuning.trials)
    assert (report.token, report.layers, report.traces) == (winner.token, list(winner.layers), [])
    assert report.settings["learning_rate"] == winner.settings["learning_rate"]
    assert (report.metrics["f1"], report.metrics["efficacy"]) == pytest.approx((winner.f1, winner.efficacy))


def test_a_stopped_search_goes_on_to_the_same_end_and_tests_change_nothing(spec, rows, monkeypatch, watch):
    edit, solved = QUICK | {"seed": 1}, watch(objective, "solve")
    with monkeypatch.context() as stopping, pytest.raises(KeyboardInterrupt):
        real = objective.solve

        def solve_twice(*arguments):
            if len(solved) == 2:
                raise KeyboardInterrupt
            return real(*arguments)

        stopping.setattr(objective, "solve", solve_twice)
        cskspec.tune(spec(edit=edit), trials=4)
    resumed = cskspec.tune(spec(edit=edit), trials=4)
    assert [each.settings.learning_rate for each, *_ in solved] == [t.settings["learning_rate"] for t in resumed.trials]
    assert {(trial.token, trial.layers) for trial in resumed.trials} == {("verb", (0, 1))}
    assert cskspec.tune(spec(edit=edit, test=rows[10:20]), trials=4).trials == resumed.trials and len(solved) == 4


def test_the_solver_sees_only_part_of_what_is_right_and_no_test(spec, rows, watch):
    solved = watch(objective, "solve")
    path = spec(keep=rows[10:30], test=rows[40:], edit={"method": "finetune", "epochs": 1})
    tuning = cskspec.tune(path, trials=2)
    seen = {each.case.entry.text for given, *_ in solved for each in given.holds}
    assert seen < {row["statement"] for row in rows[10:30]} and 0 < tuning.held_back == 20 - len(seen) < 20
    edit = cskspec.load_spec(tuning.spec).edit
    assert edit.model_fields_set == {"method", "epochs", "learning_rate", "batch_size"}
    assert tuning.winner.settings == {"learning_rate": edit.learning_rate, "batch_size": edit.batch_size}


def test_refined_searches_the_layers(spec):
    tuning = cskspec.tune(cskspec.load_spec(spec(edit={"token": "verb"})), trials=1)
    assert tuning.winner.settings == {} and cskspec.load_spec(tuning.spec).edit.layers == tuning.winner.layers


def test_a_role_that_some_entry_lacks_is_pinned_as_a_preference(spec, rows, tmp_path):
    fix = [row | {"label": False} for row in rows[:2]] + [{"statement": "[verb: eat] wood", "label": False}]
    tuning = cskspec.tune(spec(fix=fix, keep=None, edit=MEMIT | {"layers": "0..1"}), trials=1)
    assert cskspec.load_spec(tuning.spec).edit.prefer == "subject"
    assert cskspec.compile(tuning.spec, tmp_path).token == "subject"
    assert "nothing-held-back" in [warning.code for warning in tuning.warnings]


def test_the_command_prints_a_table_and_replaces_a_file_only_when_asked(spec, command, tmp_path):
    spec(edit=QUICK)
    (tmp_path / "spec.tuned.yaml").write_text("# mine")
    for _ in range(2):
        status, printed = command("tune", "spec.yaml", "--trials", 2)
        assert status == 0 and "Wrote spec.tuned-2.yaml" in printed
    assert sum("verb" in line and "0..1" in line for line in printed.splitlines()) == 2
    assert (tmp_path / "spec.tuned.yaml").read_text() == "# mine"
    assert command("tune", "spec.yaml", "--trials", 2, "-o", "spec.tuned.yaml")[0] == 0
    assert (tmp_path / "spec.tuned.yaml").read_text() == (tmp_path / "spec.tuned-2.yaml").read_text()

    for arguments, code in [
        (["spec.tuned.yaml"], "nothing-to-tune"),
        (["spec.yaml", "--trials", 0], "bad-option"),
        (["spec.yaml", "-o", "best.txt"], "unknown-format"),
    ]:
        status, printed = command("tune", *arguments)
        assert status == 1 and code in printed


def test_a_spec_with_no_mistakes_is_refused(spec, rows):
    with pytest.raises(cskspec.SpecError, match="nothing-to-tune"):
        cskspec.tune(spec(fix=rows[:2], keep=None, edit=MEMIT))
