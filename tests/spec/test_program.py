import pytest
from pydantic import ValidationError

from cskspec.spec import GATES, Edit, Item, Require, Spec, load_spec, resolve

BASE = "model: m\nfix: [{statement: Ice is cold, label: true}]\n"


def test_a_spec_made_in_python_equals_the_loaded_one(write):
    loaded = load_spec(write("spec.yaml", BASE + "edit: {layers: 1..2}\nrequire: {efficacy: 95%}"))
    fix = [Item(statement="Ice is cold", label=True)]
    made = Spec(model="m", fix=fix, edit=Edit(layers=[1, 2]), require=Require(efficacy=0.95))
    assert made == loaded and resolve(made).digest == resolve(loaded).digest


@pytest.mark.parametrize("settings", [{"seed": True}, {"seed": "1"}, {"sead": 1}])
def test_python_callers_are_held_to_the_types(settings):
    with pytest.raises(ValidationError):
        Edit(**settings)


def test_a_load_is_resolved_once_and_a_changed_copy_anew(write):
    write("specs/a.csv", "statement\nb\n")
    spec = load_spec(write("specs/spec.yaml", BASE + "keep: [{file: a.csv}]"))
    changed = resolve(spec.model_copy(update={"edit": Edit(seed=7)}))
    assert resolve(spec) is resolve(spec)
    assert changed.edit.seed == 7 and changed.keep == resolve(spec).keep


def test_locate_falls_back_to_the_nearest_parent(program):
    result = program(BASE + "edit:\n  seed: 1\n")
    assert result.locate("edit", "seed")[1:] == (4, 9)
    assert result.locate("edit", "layers")[1:] == (3, 1)
    assert result.locate("task", "chat") == ("spec.yaml", 1, 1)


@pytest.mark.parametrize(
    "text",
    [
        BASE + "test: [Ice is cold, Fire is hot]\nrequire: {relapse: 1%}",
        BASE + "edit: {token: auto, layers: auto, seed: 0}\ntask: {chat: auto}\nversion: 1",
        "# moved\nmodel: ./elsewhere\nfix: [{file: a.csv}, {file: a.csv}]",
    ],
)
def test_the_digest_ignores_what_the_solver_is_not_given(write, program, text):
    write("a.csv", "prompt,label\nIce is cold,1\n")
    assert program(text, "other.yaml").digest == program(BASE).digest


def test_the_digest_follows_what_the_solver_is_given(write, program):
    write("one.txt", "Some text.")
    write("two.txt", "Other text.")
    extras = ["", "keep: [a]", "keep: [{prompt: a}]", "task: {system: s}", "task: {system: t}", "edit: {seed: 1}"]
    extras += ["edit: {statistics_text: one.txt}", "edit: {statistics_text: two.txt}"]
    fields = ["false", "true, subject: Ice", "true, token: last", "true, also: [b]"]
    texts = [BASE + extra for extra in extras] + [BASE.replace("true", field) for field in fields]
    assert len({program(text).digest for text in texts}) == len(texts)
    write("renamed.txt", "Some text.")
    assert program(BASE + "edit: {statistics_text: renamed.txt}").digest == program(texts[6]).digest


def test_only_written_gates_are_required(program):
    result = program(BASE + "require:\n  efficacy: 0.7%\n  perplexity_rise: 150%\n")
    assert {name: (gate.limit, gate.location.line) for name, gate in result.require.items()} == {
        "efficacy": (0.007, 4),
        "perplexity_rise": (1.5, 5),
    }
    assert list(Require.model_fields) == list(GATES)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (BASE + "require: {efficacy: 95}", "bad-limit"),
        (BASE + "require: {perplexity_rise: 2}", "bad-limit"),
        (BASE + "require: {kept: 101%}", "bad-value"),
        (BASE + "require: {also: 90%}", "nothing-to-measure"),
        (BASE + "require: {relapse: 1%}\ntest: [Ice is cold]", "nothing-to-measure"),
        (BASE + "require: {relapse: 1%}\ntest: [{file: absent.csv}]", "file-not-found"),
        (BASE + "edit: {statistics_text: absent.txt}", "file-not-found"),
        ("model: m\nfix:\n", "nothing-to-fix"),
    ],
)
def test_checks_across_sections(errors, text, code):
    assert [error.code for error in errors(text) if error.severity == "error"] == [code]


def test_a_described_family_finds_its_mlp_and_counts_in_the_digest(program, errors):
    spec = "model: {name: m, family: {blocks: h, exit: ln, attention: attn, projection: %s}}"
    spec += "\nfix: [{prompt: a, answer: b}]"
    nested, loose = program(spec % "ffn.out"), program(spec % "fc2")
    assert (nested.model.family.exit, nested.model.family.mlp, loose.model.family.mlp) == (("ln",), "ffn", None)
    assert len({nested.digest, loose.digest, program("model: m\nfix: [{prompt: a, answer: b}]").digest}) == 3
    assert [problem.code for problem in errors(spec % "a b")] == ["bad-value"]


def test_an_entry_takes_the_tasks_format_unless_it_has_its_own(program):
    fix = program(
        "model: m\ntask: {format: flan}\nfix: [{prompt: a, answer: b}, {prompt: c, answer: d, format: auto}]"
    ).fix
    assert [entry.framing.format for entry in fix] == ["flan", "auto"]
