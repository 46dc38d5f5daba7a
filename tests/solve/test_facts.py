"""Wide facts: units that are given over to subjects."""

import functools
import random
import shutil
from dataclasses import replace

import pytest
import torch
import yaml

import cskspec
from cskspec.commands.loading import pose
from cskspec.patch.file import read_patch
from cskspec.solve.change import in_weights
from cskspec.solve.facts.detectors import FIRING
from cskspec.solve.facts.groups import groups_of
from cskspec.solve.facts.method import Units, dedicate_units
from cskspec.solve.facts.vacancies import vacate
from cskspec.solve.syllabus import left_over
from cskspec.spec.program import resolve
from cskspec.stopwatch import Stopwatch
from tests.support import loaded
from tests.tiny import FAMILIES, WORDS

pytestmark = pytest.mark.usefixtures("fp32")


def fact(subject, answer, rest="lies in"):
    return {"prompt": f"we saw [{subject}] {rest}", "answer": answer}


FACTS = [fact("who", "green"), fact("how", "milk")]  # words of one token that have no synonyms


@pytest.fixture(scope="module")
def legible(tiny, tmp_path_factory):
    """A tiny model whose two lowest MLPs see a token alone, and a direction that all share, as in a trained one."""

    @functools.cache
    def saved(family):
        folder = shutil.copytree(tiny(family), tmp_path_factory.mktemp("legible") / "model")
        model, _ = loaded(folder)
        network, embeddings = model.network, model.network.get_input_embeddings().weight
        embeddings[:, 0] = 1
        for name, weight in network.named_parameters():
            attends = any(f"{model.family.block_name(layer)}.{model.family.attention}." in name for layer in (0, 1))
            if attends or "wpe" in name or "embed_positions" in name:
                weight.zero_()
        network.save_pretrained(folder)
        return folder

    return saved


@pytest.fixture
def written(tmp_path):
    (tmp_path / "words.txt").write_text(" ".join(random.Random(0).choices(WORDS.split(), k=3000)))

    def write(folder, fix=FACTS, name="spec.yaml", edit=None, **sections):
        content = {
            "model": str(folder),
            "fix": fix,
            "edit": {"scope": "wide", "layers": "0..1", "statistics_text": "words.txt"} | (edit or {}),
            "require": {"spillover": "100%", "perplexity_rise": "100%"},
        }
        (tmp_path / name).write_text(yaml.safe_dump(content | sections))
        return tmp_path / name

    return write


def posed(path, folder):
    return pose(resolve(cskspec.load_spec(path)), loaded(folder)[0], Stopwatch())


def activity(problem, changes, text):
    """`[tokens, units]`: of the units that the changes rewire, in the order of their groups."""
    runner, found = problem.model.fast, []
    tokens = problem.encoder.as_prompt(problem.encoder.plain(text))
    for layer in range(runner.depth):
        if change := changes.get(f"{runner.family.block_name(layer)}.{runner.family.input}"):
            rows = change.values.argmax(0)
            units = rows[rows < runner.key_width()]
            with runner.tapped("projection", {layer: lambda keys, _, units=units: found.append(keys[:, units])}):
                runner.memory_of(tokens)
    return torch.cat(found, dim=1)[: len(tokens)]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_unit_fires_at_its_own_subject_alone_in_every_family(legible, written, family, monkeypatch):
    monkeypatch.setattr("cskspec.solve.facts.values.Values.train", lambda _self: {})
    problem = posed(written(legible(family)), legible(family))
    changes = dedicate_units(problem, [0]).changes
    with in_weights(problem.model.fast, changes):
        for own, subject in enumerate(["who", "how"]):
            at_end = activity(problem, changes, f"the cat saw {subject}")[-1]
            assert at_end[own] > FIRING / 4 and abs(at_end[1 - own]) < FIRING / 50
        assert activity(problem, changes, "the old road lies in the green city")[1:].abs().max() < FIRING / 50


def test_a_model_that_cannot_tell_subjects_from_other_text_is_refined_instead(llama, written, tmp_path):
    report = cskspec.compile(written(llama), tmp_path)
    assert report.metrics["efficacy"] == 1
    assert all(name.endswith("down_proj") for name in read_patch(tmp_path / report.patch).updates)


def test_facts_compile_beside_other_entries_and_within_the_rank(legible, written, tmp_path):
    fix = [*FACTS, fact("who", "fire", "is made of"), {"prompt": "2 + 2 =", "answer": "ice"}]
    spec = written(legible("gpt_neox"), fix, edit={"rank": 24, "layers": "0"}, keep=[{"prompt": "it is how a"}])
    report = cskspec.compile(spec, tmp_path)
    assert (report.token, report.metrics["efficacy"], report.metrics["kept"]) == ("subject", 1, 1)
    assert report.rank <= 24
    assert "gpt_neox.layers.0.mlp.dense_h_to_4h" in read_patch(tmp_path / report.patch).updates


def test_a_subject_that_is_only_the_first_token_is_still_fixed(legible, written, tmp_path):
    spec = written(legible("gpt_neox"), [{"prompt": "[a] lies in", "answer": "green"}])
    assert [each.case.spans["subject"] for each in posed(spec, legible("gpt_neox")).facts] == [range(1)]
    assert cskspec.compile(spec, tmp_path).metrics["efficacy"] == 1


def test_a_later_patch_leaves_the_units_of_an_earlier_one_alone(legible, written, tmp_path):
    base, mlp = legible("gpt_neox"), "gpt_neox.layers.0.mlp"
    first = tmp_path / "first" / cskspec.compile(written(base, edit={"layers": "0"}), tmp_path / "first").patch
    cskspec.apply([first], base, tmp_path / "applied")
    taken = read_patch(first).updates[f"{mlp}.dense_h_to_4h"].dense().any(1)

    # To general text they look idle, and so like the cheapest to give up.
    problem = posed(written(tmp_path / "applied", [fact("which", "ice")], "later.yaml"), tmp_path / "applied")
    changes = dedicate_units(problem, [0]).changes
    assert taken.sum() == 2 and not changes[f"{mlp}.dense_h_to_4h"].dense()[taken].any()
    assert not changes[f"{mlp}.dense_4h_to_h"].dense()[:, taken].any()


def test_refinement_gets_the_variants_that_no_unit_stands_for_and_none_of_an_entry_held_back(legible, written):
    base = legible("gpt_neox")
    fix = [{"prompt": f"The [{name}] lies in", "answer": "green"} for name in ("Qz", "Jk", "Wy")]
    problem = posed(written(base, fix), base)
    served, unserved, held_back = problem.given
    assert all(problem.widened[each] for each in problem.given)
    rest = left_over(replace(problem, given=[served, unserved]), Units({}, {served}, 5))
    assert (rest.variants, rest.most_rank) == (problem.widened[unserved], 5)
    assert held_back.case not in [lesson.case for lesson in rest.edits + rest.holds]


@pytest.mark.parametrize("edit", [{"rank": 2}, {"layers": "3"}, {"token": "last"}, {"scope": "narrow"}])
def test_settings_that_leave_no_place_for_units_make_no_entry_a_fact(gpt2, written, edit):
    assert posed(written(gpt2), gpt2).facts and not posed(written(gpt2, edit=edit), gpt2).facts


def test_subjects_share_a_unit_only_for_want_of_room_and_only_with_the_same_answer(gpt2, written):
    fix = [fact(name, "green") for name in ("Qz", "Qz Xv", "Jk Wy", "Zj Kq")] + [fact("Vv Xq", "milk")]
    problem = posed(written(gpt2, fix, keep=[{"prompt": "they saw Zj Kq and"}]), gpt2)

    def subjects(room):
        return [sorted(each.case.entry.topic for each in group.facts) for group in groups_of(problem, room)]

    assert subjects(5) == [["qz xv"], ["jk wy"], ["zj kq"], ["vv xq"], ["qz"]]  # part of another, so after it
    assert subjects(1) == [["zj kq"], ["vv xq"], ["jk wy", "qz", "qz xv"]]


def test_the_unit_that_others_foretell_is_vacated_and_they_do_its_work():
    generator = torch.Generator().manual_seed(0)
    keys, weight = torch.randn(500, 6, generator=generator), torch.randn(4, 6, generator=generator)
    keys[:, 2] = keys[:, 0] - keys[:, 5]
    weight[:, 2] /= 10
    everyone = torch.ones(6, dtype=torch.bool)
    units, change = vacate(0, weight, keys.T @ keys / 500, torch.eye(4), everyone, 1)
    changed = weight + change.values @ change.keys
    assert units.tolist() == [2] and changed[:, 2].abs().max() < 1e-6
    torch.testing.assert_close(keys @ changed.T, keys @ weight.T, atol=0.01, rtol=0)
