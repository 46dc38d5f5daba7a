import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cskspec
from cskspec import progress
from cskspec.spec import Task
from cskspec.studio.job import Job
from cskspec.studio.tasks import Tasks
from tests.studio.conftest import MARKUP
from tests.studio.test_exploring import listed, until
from tests.support import loaded

FILE = Path("cskspec-studio/bookmarks.json")
EDITED = {"text": 'where is [cold] "milk": # kept', "choices": ["fridge", "no", "3.10"], "answer": "3.10"}


def test_bookmarks_survive_a_restart_and_a_reordered_file(start, files, tmp_path):
    studio = start()
    studio("mark", indices=[3, 11, 3, 5])
    ids = studio("mark", indices=[0], edited=EDITED)
    assert studio("unmark", ids=[ids[2]]) == [ids[0], ids[1], ids[3]]
    assert json.loads(FILE.read_text("utf-8"))["version"] == 1

    (tmp_path / "reversed.json").write_text(json.dumps(json.loads(files["data"].read_text())[::-1]))
    again = start(data=tmp_path / "reversed.json")("bookmarks")
    texts = [(8, "where do birds fly"), (0, MARKUP), (11, EDITED["text"])]
    assert [(each["index"], each["text"]) for each in again] == texts
    assert (again[2]["choices"], again[2]["answer"]) == (EDITED["choices"], "3.10")


def test_bookmarks_of_other_data_are_left_alone(start, tmp_path):
    ids = start()("mark", indices=[0])
    (tmp_path / "statements.csv").write_text("statement,label\ncats eat fish,true\nice is hot,false\n")
    studio = start(data=tmp_path / "statements.csv", knowledge=None)
    assert len(others := studio("mark", indices=[0, 1])) == 2
    assert studio("unmark", ids=others) == []
    assert start()("marks") == ids


def test_a_file_that_windows_saved_is_read(start):
    ids = start()("mark", indices=[0, 11])
    FILE.write_bytes(b"\xef\xbb\xbf" + FILE.read_bytes().replace(b"\n", b"\r\n"))
    assert start()("marks") == ids


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ('{"version": 2, "marks": {}}', "bookmarks-version"),
        ('{"version": 1, "bookmarks": [{"id": ', "bookmarks-damaged"),
        ('{"version": 1, "bookmarks": [{"id": 1}]}', "bookmarks-damaged"),
        ("", "bookmarks-damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_never_written_over(start, content, code):
    studio = start()
    FILE.parent.mkdir()
    FILE.write_text(content)
    assert studio.refusal("mark", indices=[0]) == code
    with pytest.raises(cskspec.SpecError, match=f"bookmarks.json:1:1: {code}"):
        start()
    assert FILE.read_text() == content


def test_the_spec_fixes_the_mistakes_keeps_the_rest_and_tests_the_others(start):
    studio = start()
    wrong, right = (studio("rows", indices=listed(studio, right=right)[-1:])[0] for right in (False, True))
    studio("mark", indices=[wrong["index"], right["index"]])
    shown = studio("spec", scope="wide")
    assert not shown["saved"] and not Path(shown["path"]).exists()

    studio("save", scope="wide")
    program = cskspec.spec.resolve(cskspec.load_spec(shown["path"]))
    assert Path(shown["path"]).read_text("utf-8") == shown["text"]
    assert [(entry.text, entry.answers) for entry in program.fix] == [(wrong["text"], (wrong["wanted"],))]
    assert [entry.text for entry in program.keep] == [right["text"]]
    assert (len(program.test), program.edit.scope) == (10, "wide")


def test_awkward_text_reaches_the_spec_as_it_is(start):
    studio = start()
    studio("mark", indices=[*listed(studio, right=False), 11])
    studio("mark", indices=[0], edited=EDITED)
    studio("save")
    program = cskspec.spec.resolve(cskspec.load_spec(studio("spec")["path"]))
    choices = {entry.text: list(entry.choices) for entry in (*program.fix, *program.keep)}
    assert choices[EDITED["text"]] == EDITED["choices"]
    assert choices[MARKUP][1] == "<script>alert(2)</script>"


def test_saving_again_reuses_a_folder_and_never_writes_over_one(start, tmp_path):
    studio = start()
    studio("mark", indices=listed(studio, right=False)[:1])
    for _ in range(2):
        studio("save")
    first = Path(studio("spec")["path"])
    first.write_text(changed := first.read_text("utf-8") + "# mine\n", "utf-8")
    studio("save")
    assert first.read_text("utf-8") == changed
    assert sorted(path.parent.name for path in tmp_path.rglob("spec.yaml")) == ["spec-1", "spec-2"]
    assert [path.name for path in tmp_path.iterdir()] == ["cskspec-studio"]


def test_a_bookmark_keeps_an_order_of_choices_that_the_user_tried(start):
    studio = start(task=Task(format="flan"))  # which lists them in the prompt
    edited = {"text": "where is milk kept", "choices": ["car", "oven", "fridge"], "answer": "fridge"}
    studio("mark", indices=[0], edited=edited)
    studio("mark", indices=listed(studio, right=False)[-1:])
    assert [each["edited"] for each in studio("bookmarks")] == [True, False]
    studio("save")
    program = cskspec.spec.resolve(cskspec.load_spec(studio("spec")["path"]))
    assert ("car", "oven", "fridge") in [entry.choices for entry in (*program.fix, *program.keep)]


def test_nothing_is_written_through_a_link_in_the_folder(start, tmp_path):
    studio, outside = start(), tmp_path / "outside"
    studio("mark", indices=listed(studio, right=False)[:1])
    studio("save")
    Path("cskspec-studio/spec-1/report.html").symlink_to(outside)
    assert Path(studio("spec")["path"]).parent.name == "spec-2"
    FILE.unlink()
    FILE.symlink_to(outside)
    assert studio.refusal("mark", indices=[0]) == "bookmarks-linked"
    assert not outside.exists()


def test_an_editor_that_cannot_serve_is_refused_at_the_start(start, files, llama):
    cskspec.train_editor(llama, files["data"], "llama.safetensors", steps=1, edits=6, rank=1)
    for editor, code in {
        "absent": "file-not-found",
        files["data"]: "not-an-editor",
        "llama.safetensors": "wrong-editor",
    }.items():
        with pytest.raises(cskspec.SpecError, match=code):
            start(editor=editor)


def test_a_job_shows_its_progress_and_can_be_stopped():
    def work():
        with progress.track("Counting", 10) as advance:
            advance(4)
            until(lambda: advance(0))

    job = Job("count", work, Tasks())
    until(lambda: [(task.description, task.done) for task in job.tasks.open] == [("Counting", 4)])
    job.close()
    assert (job.is_running, job.tasks.open, [problem.code for problem in job.problems]) == (False, [], ["stopped"])


def test_a_compile_may_load_the_model_while_the_analysis_does(gpt2):
    with ThreadPoolExecutor(4) as threads:
        networks = [model.network for model, _ in threads.map(loaded, [gpt2] * 8)]
    assert all(network.lm_head.weight is network.transformer.wte.weight for network in networks)
