import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import permutations

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

import cskspec
from cskspec.errors import RunError, SpecError
from cskspec.spec import Edit, Task, resolve


def stock(folder, family):
    """From a prompt and its choices to their log-probabilities, one pass of stock transformers for each."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    network = (AutoModelForSeq2SeqLM if family == "t5" else AutoModelForCausalLM).from_pretrained(folder)

    @torch.no_grad()
    def score(prompt, choice):
        source = tokenizer.encode(prompt)
        if family == "t5":
            answer = tokenizer.encode(choice, add_special_tokens=False)
            loss = network(torch.tensor([source]), labels=torch.tensor([answer])).loss
        else:
            answer = tokenizer.encode(f"{prompt} {choice}")[len(source) :]
            loss = network(torch.tensor([source + answer]), labels=torch.tensor([[-100] * len(source) + answer])).loss
        return -loss * len(answer)

    return cache(lambda prompt, choices: torch.stack([score(prompt, choice) for choice in choices]).log_softmax(0))


@pytest.mark.parametrize("family", ["gpt2", "t5"])
def test_answers_and_values_are_those_of_stock_transformers(family, tiny, analyse, fp32, new_cache):
    scores = stock(tiny(family), family)
    with analyse(tiny(family), task=Task(format="plain")) as analysis:
        for question, answer in zip(analysis.questions, analysis.answers, strict=True):
            expected = scores(question.text, question.choices).exp()
            np.testing.assert_allclose(answer.probabilities, expected, atol=1e-4)
            assert answer.right == (expected.argmax() == 0) == (answer.margin > 0)
        [explanation], choices = analysis.explain([5]), analysis.questions[5].choices
        assert analysis.layout().stems != analysis.layout().targets

    def worth(present):
        text = " ".join(["What", "melts", "ice"][at] for at in sorted(present))
        return scores(f"{text}?" if text else "...", choices).double().exp().logit()

    expected = torch.zeros(3, 3)
    for order in permutations(range(3)):
        for place, word in enumerate(order):
            expected[word] += (worth(order[: place + 1]) - worth(order[:place])) / 6
    assert explanation.exact
    np.testing.assert_allclose([word.values for word in explanation.words], expected, atol=1e-3)


def test_statements_are_judged_true_first_and_a_wrong_template_is_refused(gpt2, analyse, tmp_path):
    (data := tmp_path / "s.csv").write_text("statement,label\nCows eat grass,true\nOil melts stone,false\n")
    scores = stock(gpt2, "gpt2")
    tokenizer, network = AutoTokenizer.from_pretrained(gpt2), AutoModelForCausalLM.from_pretrained(gpt2)
    logits = network(torch.tensor([tokenizer.encode("Cows eat grass:")])).logits[0, -1]
    words = [tokenizer.decode(token) for token in logits.argsort(descending=True)]
    true, false, *_, rare, rarest = [word for word in words if word[0] == " " and word[1:].isalpha()]
    with analyse(data=data, task=Task(labels={"true": true, "false": false})) as analysis:
        expected = scores("Cows eat grass:", (true.strip(), false.strip())).exp()
        np.testing.assert_allclose(analysis.answers[0].probabilities, expected, atol=1e-4)
        assert analysis.answers[0].right
        assert analysis.groundings[0].relation == "Desires"
    with pytest.raises(SpecError, match="wrong-template"):
        analyse(data=data, task=Task(labels={"true": rare, "false": rarest}))


def test_a_second_start_needs_neither_torch_nor_umap(analysis, files, gpt2):
    [explanation], layout = analysis.explain([3]), analysis.layout()
    analysis.subsets()
    script = f"""
import sys, cskspec
found = cskspec.analyse("{gpt2}", "{files}/questions.jsonl", knowledge="{files}/triples.csv", vectors="{gpt2}")
found.subsets()
print(found.groundings, found.answers, found.explanations[3], found.layout(), {{"torch", "umap"}} & set(sys.modules))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed == f"{analysis.groundings} {analysis.answers} {explanation} {layout} set()\n"


def test_the_cache_tells_apart_what_the_model_would(analysis, analyse, llama):
    analysis.explain([0])
    for options in ({"task": Task(format="flan")}, {"model": llama}):
        with analyse(**options) as other:
            assert other.explanations[0] is None
            assert other.answers != analysis.answers


def test_subsets_share_out_a_selection(analysis):
    selection = [9, 0, 1, 4, 2, 5]
    subsets = analysis.subsets(selection, (1, 3, 2))
    for row, count in ((subsets.concepts, 1), (subsets.stems, 3), (subsets.targets, 2)):
        assert len(row) == count
        assert sorted(index for cluster in row for index in cluster.members) == sorted(selection)
        assert all(cluster.summary == analysis.summary(cluster.members) for cluster in row)
    assert sum(link.count for link in subsets.target_links) == len(selection)
    for link in subsets.target_links:
        assert link.count == len({*subsets.stems[link.upper].members} & {*subsets.targets[link.lower].members})
    bars = [(bar.name, bar.members) for bar in analysis.relations(selection)]
    assert bars == [("AtLocation", [0, 1, 4]), ("Desires", [2]), (None, [9, 5])]


def test_an_empty_selection_and_a_bad_count(analysis):
    subsets = analysis.subsets([])
    assert (subsets.stems, subsets.summary.accuracy) == ([], None)
    with pytest.raises(SpecError, match="bad-option"):
        analysis.subsets(clusters=0)


def test_clusters_follow_numberbatch_and_need_no_knowledge(analyse, tmp_path):
    (vectors := tmp_path / "numberbatch.txt").write_text("4 2\nmilk 1 0\nbread 1 0.1\ncow 0 1\ncat 0.1 1\n")
    with analyse(vectors=vectors, knowledge=None) as analysis:
        found = analysis.subsets([0, 1, 2, 3], 2).concepts
        assert sorted(cluster.label for cluster in found) == [["cow", "cat"], ["milk", "bread"]]
        assert [bar.name for bar in analysis.relations()] == [None]


def test_neighbours_and_search(analysis):
    assert analysis.neighbours(0, count=1) == [1]
    assert sorted(analysis.neighbours(0, "target", 99)) == list(range(1, 10))
    assert analysis.search("where do NOUN") == [4, 9]


def test_a_probe_is_answered_as_the_file_is(analysis):
    first, second = analysis.questions[:2]
    probed = analysis.probe(first.edited(second.text, second.choices), explain=True)
    assert probed.answer.probabilities == pytest.approx(analysis.answers[1].probabilities, abs=1e-4)
    assert (probed.grounding.relation, probed.explanation.words) == ("AtLocation", analysis.explain([1])[0].words)
    with pytest.raises(SpecError, match="too-long"):
        analysis.probe(first.edited("zq " * 999))


def test_a_closed_analysis_says_so(analyse):
    with analyse() as analysis:
        pass
    with pytest.raises(RunError, match="closed"):
        analysis.probe(analysis.questions[0])


def test_a_draft_keeps_texts_as_they_are_and_tests_on_the_rest(analyse, tmp_path):
    rows = ["Is [this] it?,a|no,no", "A [big] dog: #1?,3.10|No,No", "Rest [0]?,a|b,a", "Both?,a|b,a", "Both?,a|b,b"]
    (data := tmp_path / "q.csv").write_text("\n".join(["prompt,choices,answer", *rows, "Kept?,a|b,a"]))
    with analyse(data=data, task=Task(format="flan")) as analysis:
        questions = analysis.questions
        spec = analysis.draft(questions[:2], tmp_path / "far/away", keep=questions[5:]).write()
        assert list(analysis.draft(questions[:1], tmp_path, test=()).files) == ["spec.yaml"]
        with pytest.raises(SpecError, match="nothing-to-fix"):
            analysis.draft([], tmp_path)
    program = resolve(cskspec.load_spec(spec))
    for entries, chosen in (
        (program.fix, questions[:2]),
        (program.test, questions[2:3]),
        (program.keep, questions[5:]),
    ):
        found = [(each.text, each.choices, each.answers, each.framing.format) for each in entries]
        assert found == [(each.text, each.choices, each.answers, "flan") for each in chosen]
    assert program.warnings == ()


def test_mistakes_compile_and_threads_can_ask_both_models(analysis, analyse, llama, tmp_path):
    wrong = [index for index, answer in enumerate(analysis.answers) if not answer.right][:2]
    draft = analysis.draft([analysis.questions[at] for at in wrong], tmp_path, edit=Edit(token="last", layers=(1, 2)))
    report = cskspec.compile(draft.write(), tmp_path / "out")
    patched = analysis.patched(tmp_path / "out" / report.patch)

    assert len(wrong) == 2 and set(wrong) <= set(analysis.changes(patched))
    assert len(report.entries) == len(analysis.questions)
    texts = [question.text for question in analysis.questions]
    for row in report.entries:
        index = texts.index(row.text)
        for answer, reported in ((analysis.answers[index], row.before), (patched.answers[index], row.after)):
            assert (answer.right, answer.margin) == (reported.right, pytest.approx(reported.margin, abs=0.01))

    question = analysis.questions[wrong[0]]
    with ThreadPoolExecutor(4) as pool:
        rights = list(pool.map(lambda each: each.probe(question).answer.right, [analysis, patched] * 6))
    assert rights == [False, True] * 6
    before, after = (each.explain(wrong[:1])[0].words for each in (analysis, patched))
    assert [word.values for word in before] != [word.values for word in after]
    with analyse(llama) as other, pytest.raises(SpecError, match="wrong-base"):
        other.patched(patched.patch)
