import json
import sys

import pytest

import cskspec
from cskspec.cli import main
from cskspec.spec import resolve

MARKUP = "Is <script>alert(1)</script> {{ 7 * 7 }} a dog?"


@pytest.fixture
def diagnose(gpt2, tmp_path, monkeypatch, capsys):
    def run(*arguments):
        given = ["cskspec", "diagnose", gpt2, "-o", tmp_path / "out", "--vectors", gpt2, *arguments]
        monkeypatch.setattr(sys, "argv", list(map(str, given)))
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


def test_it_writes_a_report_and_drafts_the_most_confident_mistakes(diagnose, files, tmp_path, new_cache):
    status, printed = diagnose(
        files / "questions.jsonl", "--knowledge", files / "triples.csv", "--fix", 2, "--explain", 3
    )
    found = json.loads((tmp_path / "out/diagnosis.json").read_text())
    questions = found["questions"]
    wrong = sorted((each for each in questions if not each["answer"]["right"]), key=lambda q: q["answer"]["margin"])
    assert status == 0
    assert f"gets {10 - len(wrong)} of 10 questions right" in printed
    assert [questions[index] for index in found["mistakes"]] == wrong
    assert {each["id"] for each in questions if each["explanation"]} == {each["id"] for each in wrong[:3]}
    program = resolve(cskspec.load_spec(tmp_path / "out/spec.yaml"))
    assert ([entry.text for entry in program.fix], len(program.test)) == ([each["text"] for each in wrong[:2]], 8)
    page = (tmp_path / "out/diagnosis.html").read_text()
    assert "AtLocation" in page and "<mark" in page and "http" not in page.replace("http-equiv", "")


def test_text_stays_text_and_no_spec_is_drafted_from_nothing(diagnose, tmp_path):
    rows = [{"prompt": MARKUP, "choices": ["<b>", "<i>"], "answer": answer} for answer in ("<b>", "<i>")]
    (data := tmp_path / "q.json").write_text(json.dumps(rows))
    assert diagnose(data, "--fix", 0, "--explain", 0)[0] == 0
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == ["diagnosis.html", "diagnosis.json"]
    page = (tmp_path / "out/diagnosis.html").read_text()
    assert "Is &lt;script&gt;alert(1)&lt;/script&gt; {{ 7 * 7 }} a dog?" in page
    assert "<script" not in page


def test_a_pasted_no_break_space_is_pointed_out(diagnose, tmp_path):
    (data := tmp_path / "q.csv").write_text("prompt,choices,answer\nWhere is\xa0milk?,oven|fridge,fridge\n", "utf-8")
    status, printed = diagnose(data)
    assert (status, "invisible-character" in printed) == (0, True)


def test_an_earlier_draft_is_never_replaced(diagnose, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/spec.yaml").write_text("mine")
    status, printed = diagnose()
    assert (status, "output-exists" in printed, (tmp_path / "out/spec.yaml").read_text()) == (2, True, "mine")


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["absent.jsonl"], "file-not-found"),
        (["--knowledge", "absent.tsv"], "file-not-found"),
        (["--vectors", "absent.txt.gz"], "file-not-found"),
        (["--clusters", 0], "bad-option"),
        (["--fix", -1], "bad-option"),
        (["--template", "no slot"], "bad-template"),
        (["--labels", "yes", "yes"], "bad-labels"),
    ],
)
def test_bad_input_is_one_error_and_writes_nothing(diagnose, tmp_path, arguments, code):
    status, printed = diagnose(*arguments)
    assert (status, printed.count(code), (tmp_path / "out").exists()) == (1, 1, False)


def test_without_the_extra_it_says_what_to_install(diagnose, monkeypatch):
    monkeypatch.setitem(sys.modules, "umap", None)
    status, printed = diagnose()
    assert (status, printed.count("missing-extra")) == (2, 1)
    assert 'pip install "cskspec[studio]"' in printed
