"""Each score is held to a plain computation on stock transformers."""

import json
from statistics import mean

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import cskspec
from benchmarks.plausibility import PROBE_KINDS, probe_scores, read_rows
from cskspec.score.f1 import weighted_f1
from cskspec.score.judge import Judge

LENIENT = {"spillover": "100%", "perplexity_rise": "100%"}
QUICK = {"method": "memit_csk", "token": "verb", "layers": "0..1", "prefixes": 0, "statistics_weight": 1, "clamp": 4}


def before_and_after(folder, patch, measure):
    network, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)

    @torch.no_grad()
    def read(prompt, answer):
        """The answer's tokens, their mean log-probability, and the likeliest token at each place."""
        start, tokens = len(tokenizer.encode(prompt)), tokenizer.encode(f"{prompt} {answer}")
        scores = network(torch.tensor([tokens])).logits[0, start - 1 : -1].log_softmax(-1)
        wanted = torch.tensor(tokens[start:])
        return wanted, float(scores.gather(1, wanted[:, None]).mean()), scores.argmax(-1)

    before = measure(read)
    with cskspec.patched(network, patch):
        return before, measure(read)


def verdicts(statements):
    return lambda read: {text: read(f"{text}:", "True")[1] > read(f"{text}:", "False")[1] for text in statements}


@pytest.fixture
def probe_file(rows, tmp_path):
    """Its probes repeat and contradict each other and the edits. One edit is right already, and one stands twice."""
    texts = [row["statement"] for row in rows]
    records = [
        {"prompt": texts[index], "label": label}
        | {kind: [texts[(index + n * step) % 60] for n in (0, 1, 1, 5)] for step, kind in enumerate(PROBE_KINDS, 2)}
        for index, label in ((2, " False"), (38, " True"), (14, " True"), (2, " False"))
    ]
    (tmp_path / "probe.json").write_text(json.dumps(records))
    return [{"file": "probe.json"}]


def test_the_probe_is_scored_as_the_benchmark_scores_it(spec, judge, rows, probe_file, tmp_path):
    report = cskspec.compile(spec(fix=probe_file, test=probe_file, keep=None), tmp_path)
    assert report.passed
    before, after = before_and_after(judge, tmp_path / report.patch, verdicts([row["statement"] for row in rows]))
    names = {"efficacy": "fix_accuracy", "overall": "probe_overall"}
    for metrics, said in ((report.base_metrics, before), (report.metrics, after)):
        wanted = probe_scores(read_rows(tmp_path / "probe.json"), before, said)
        assert {name: metrics[names.get(name, name.replace("neighborhood_", ""))] for name in wanted} == wanted
    assert report.base_metrics["fix_accuracy"] == 1 / 4
    assert "relapse" not in report.metrics
    cskspec.compile(spec(fix=probe_file, keep=None), tmp_path / "untested")
    assert (tmp_path / "untested" / report.patch).read_bytes() == (tmp_path / report.patch).read_bytes()


def test_f1_counts_each_labelled_statement_as_often_as_the_set_has_it(spec, judge, rows, tmp_path):
    whole = [row | {"label": row["label"] != (index in (2, 38, 50))} for index, row in enumerate(rows)]
    whole += whole[50:53]
    report = cskspec.compile(spec(test=whole, require=LENIENT | {"relapse": 1}), tmp_path)
    found = before_and_after(judge, tmp_path / report.patch, verdicts([row["statement"] for row in rows]))
    held_out = [row for index, row in enumerate(whole) if index not in (0, 2, 38, 39)]
    for metrics, said in zip((report.base_metrics, report.metrics), found, strict=True):
        assert metrics["f1"] == weighted_f1([row["label"] for row in whole], [said[row["statement"]] for row in whole])
        assert metrics["test_accuracy"] == mean(said[row["statement"]] == row["label"] for row in held_out)
    assert [score.name for score in report.scores] == ["f1", "test_accuracy"]


def test_a_score_fails_a_compile_only_when_it_is_written(spec, command, probe_file, tmp_path):
    status, printed = command("compile", spec(fix=probe_file, test=probe_file, keep=None), "-o", "out")
    assert status == 0
    assert "affected_verb" in printed
    assert "entry-" not in printed
    assert "specificity" not in printed
    gated = spec(fix=probe_file, test=probe_file, keep=None, require=LENIENT | {"affected_reasoning": "100%"})
    status, printed = command("compile", gated, "-o", "out", "--format", "json")
    report = json.loads((tmp_path / "out/report.json").read_text())
    gate = report["gates"][-1]
    assert (status, gate["name"], gate["passed"]) == (1, "affected_reasoning", False)
    assert printed.count('"code": "entry-') == gate["total"] - gate["count"]


def test_the_base_models_answers_to_the_tests_are_computed_once(spec, rows, tmp_path, monkeypatch):
    settled, settle = [], Judge.settle
    monkeypatch.setattr(Judge, "settle", lambda judge, cases: settled.extend(cases) or settle(judge, cases))
    tests = [
        *rows[10:13],
        {"prompt": "cats eat"},
        {"prompt": "cats eat", "choices": ["fish", "oil", "milk"], "answer": ["oil", "milk"]},
        {"prompt": "dogs eat", "answer": "fish", "kind": "specificity"},
    ]
    first = cskspec.compile(spec(test=tests), tmp_path)
    assert sum(case.entry.section == "test" for case in settled) == 5
    again = cskspec.verify_patch(spec("moved.yaml", test=tests), tmp_path / first.patch)
    assert sum(case.entry.section == "test" for case in settled) == 5
    assert [(row.before, row.after) for row in again.entries] == [(row.before, row.after) for row in first.entries]


RECORDS = [
    {
        "prompt": f"{subject} eat",
        "subject": subject,
        "target_new": new,
        "ground_truth": old,
        "rephrase_prompt": [f"the {subject} eat", f"{subject} chase"],
        "locality_prompt": others,
        "locality_ground_truth": old,
        "locality": {"Relation_Specificity": [{"prompt": f"{subject} drink", "ground_truth": "milk and oil"}]},
        "portability": {"Reasoning": [{"prompt": f"so {subject} eat", "ground_truth": new}]},
    }
    for subject, new, old, others in (
        ("cats", "wood", "fish and milk", ["cows eat", "ice eat", "fire drink"]),
        ("dogs", "oil and wood", "fish", ["cows chase"]),
    )
]


def facts(record):
    new, old = record["target_new"], record["ground_truth"]
    yield "efficacy", record["prompt"], new, old
    yield from (("generalisation", prompt, new, old) for prompt in record["rephrase_prompt"])
    yield from (("specificity", prompt, old, new) for prompt in record["locality_prompt"])
    yield "specificity", f"{record['subject']} drink", "milk and oil", None
    yield "portability", f"so {record['subject']} eat", new, None


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_fact_probes_are_marked_by_the_literatures_rules(spec, tiny, tmp_path, family):
    (tmp_path / "edits.json").write_text(json.dumps(RECORDS))
    sections = {"fix": [{"file": "edits.json"}], "keep": None, "edit": QUICK | {"token": "last"}}
    report = cskspec.compile(spec(model=str(tiny(family)), task={"chat": False}, **sections), tmp_path)

    def measure(read):
        return [
            [
                (kind, *read(prompt, answer), rival and read(prompt, rival)[1])
                for kind, prompt, answer, rival in facts(r)
            ]
            for r in RECORDS
        ]

    before, after = before_and_after(tiny(family), tmp_path / report.patch, measure)
    for metrics, found in ((report.base_metrics, before), (report.metrics, after)):
        marks = {}
        for record, (probes, earlier) in enumerate(zip(found, before, strict=True)):
            for (kind, wanted, score, likeliest, rival), (*_, was, _) in zip(probes, earlier, strict=True):
                rules = {"top1": (likeliest == wanted).all(), "tokens": (likeliest == wanted).double().mean()}
                rules |= {"likelier": score > rival} if rival else {}
                rules |= {"unchanged": (likeliest == was).double().mean()} if kind == "specificity" else {}
                for rule, mark in rules.items():
                    marks.setdefault(f"{kind}_{rule}", {}).setdefault(record, []).append(float(mark))
        wanted = {name: mean(map(mean, records.values())) for name, records in marks.items()}
        assert {name: metrics[name] for name in report.base_metrics} == pytest.approx(wanted)
    assert report.base_metrics["efficacy_tokens"] < report.metrics["efficacy_tokens"]
    assert report.metrics["specificity_unchanged"] < 1
    assert all(row.after.right == (row.after.margin > 0) for row in report.entries if row.probe)
    _, _, score, _, rival = after[0][1]
    assert report.entries[3].after.margin == pytest.approx(score - rival, abs=1e-4)
