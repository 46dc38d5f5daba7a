"""Which entries count toward which gate, and what a failure explains."""

import pytest

import cskspec
from cskspec.solve import refinement


def gate(report, name):
    return next(each for each in report.gates if each.name == name)


def test_a_whole_labelled_file_has_every_row_right_and_counts_only_its_mistakes(spec, rows, tmp_path):
    fix = [row | {"label": row["label"] != (index in (3, 17, 40))} for index, row in enumerate(rows)]
    report = cskspec.compile(spec(fix=fix, keep=None), tmp_path)
    assert [(gate(report, name).count, gate(report, name).total) for name in ("efficacy", "kept")] == [(3, 3), (57, 57)]
    assert min(row.after.margin for row in report.entries) > 0.1


def test_refinement_holds_keep_entries_that_would_otherwise_break(spec, rows, tmp_path):
    # The judge goes by the subject, so whatever turns "cats eat wood" round tends to turn these too.
    fix, others = [rows[2] | {"label": False}], [rows[0], rows[1], rows[3]]
    edit = {"token": "subject", "layers": "0..1", "statistics_weight": 1, "clamp": 8}
    plain = cskspec.compile(spec(fix=fix, keep=others, edit=edit | {"method": "memit_csk", "prefixes": 0}), tmp_path)
    refined = cskspec.compile(spec(fix=fix, keep=others, edit=edit), tmp_path)
    assert plain.metrics["efficacy"] == refined.metrics["efficacy"] == refined.metrics["kept"] == 1
    assert plain.metrics["kept"] < 1


def test_also_entries_are_targets_with_their_own_gate(spec, rows, tmp_path):
    report = cskspec.compile(spec(fix=[rows[2] | {"label": False, "also": ["dogs drink oil"]}]), tmp_path)
    assert [row.outcome for row in report.entries if row.section == "also"] == ["fixed"]
    assert (gate(report, "also").count, gate(report, "efficacy").total) == (1, 1)


def test_roles_are_found_and_a_wide_scope_lists_its_variants(spec, tmp_path):
    (row,) = cskspec.compile(
        spec(fix=[{"statement": "dogs chase wood", "label": False}], keep=None, edit={"scope": "wide"}), tmp_path
    ).entries
    assert (row.roles, row.roles_found) == ({"subject": "dogs", "verb": "chase", "object": "wood"}, True)
    assert "dogs pursue wood" in row.variants


def test_a_test_entry_that_the_solver_saw_is_left_out_of_relapse(spec, rows, tmp_path):
    report = cskspec.compile(spec(test=[rows[0], rows[20]]), tmp_path)
    assert [row.held_out for row in report.entries if row.section == "test"] == [False, True]
    assert gate(report, "relapse").total == 1 and report.warnings


def test_a_sheet_that_is_right_already_gives_an_empty_patch_and_names_its_column(spec, tmp_path):
    (tmp_path / "sheet.csv").write_text("statement,label,expected\ncats eat wood,true,false\n")
    report = cskspec.compile(spec(fix=[{"file": "sheet.csv"}], require={"efficacy": "95%"}), tmp_path)
    assert (report.passed, report.rank, report.layers) == (True, 0, [])
    assert [warning.code for warning in report.warnings] == ["right-already", "nothing-wrong"]
    assert "'label'" in report.warnings[0].message


def test_a_labelled_keep_that_is_wrong_today_suggests_fix(spec, rows, tmp_path):
    with pytest.raises(cskspec.SpecError, match=r"(?s)keep-is-wrong .*Move it to `fix`"):
        cskspec.compile(spec(keep=[rows[5] | {"label": False}]), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_written_gate_with_nothing_to_measure_is_an_error(spec, rows, tmp_path):
    with pytest.raises(cskspec.SpecError, match="nothing-to-measure the gate `relapse`"):
        cskspec.compile(spec(test=[rows[20] | {"label": False}], require={"relapse": "2%"}), tmp_path)


def test_entries_that_pull_against_each_other_are_named(spec, rows, tmp_path):
    # Two spellings of one prompt, which no check of the text can see.
    fix = [
        {"statement": "cats eat wood", "label": False},
        {"statement": "cats eat", "template": "{statement} wood:", "label": True},
    ]
    report = cskspec.compile(spec(fix=fix, keep=rows[24:28], edit={"layers": "0..2"}), tmp_path)
    (conflict,) = report.conflicts
    assert {conflict.text, conflict.against[0][1]} == {"cats eat wood", "cats eat"}
    assert "pull against" in report.advice[0]


def test_spillover_shows_a_user_with_no_tests_what_else_changed(spec, tmp_path):
    edit = {"token": "verb", "layers": "0..1", "method": "memit_csk", "statistics_weight": 1, "clamp": 8}
    report = cskspec.compile(spec(edit=edit, keep=None, require={"spillover": "1%"}), tmp_path)
    assert not gate(report, "spillover").passed
    assert report.flips and all({flip.before, flip.after} == {"True", "False"} for flip in report.flips)


@pytest.mark.parametrize("rate", [1e4, 1e38])
def test_refinement_at_a_ruinous_rate_returns_nothing_worse_than_its_start(
    spec, tmp_path, monkeypatch, cold_cache, rate
):
    cold_cache()
    monkeypatch.setattr(refinement, "RATE", rate)
    report = cskspec.compile(spec(), tmp_path)
    assert sum(not row.after.right for row in report.entries) <= sum(not row.before.right for row in report.entries)


def test_one_edit_needs_less_than_the_rank_that_it_is_allowed(spec, rows, tmp_path):
    report = cskspec.compile(spec(fix=[rows[2] | {"label": False}], keep=None, edit={"rank": 32}), tmp_path)
    assert report.passed and report.rank <= 8
