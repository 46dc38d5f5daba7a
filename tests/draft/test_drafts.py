"""From replies to a file, on replies such as small models give."""

import pytest
import yaml

from cskspec import SpecError, load_spec
from cskspec.draft.file import require_usable, write_drafts
from cskspec.draft.reading import Fault, read
from cskspec.draft.requests import requests_for
from cskspec.draft.sifting import Draft, sift
from cskspec.spec import resolve
from cskspec.spec.entry import Framing
from cskspec.spec.lowering import frame
from cskspec.spec.probes import PLAUSIBILITY_KINDS
from tests.support import entry, statement

SOIL = statement("Soil absorbs rain", True)
BABY = entry("A baby drives a car.", "baby", "drives", "car", kind="statement", label=False)
TOWER = entry("The Eiffel Tower stands in", "Eiffel Tower", answers=("Paris",))
MILK = entry("Where is milk kept?", "milk", kind="question", choices=("oven", "fridge"), answers=("fridge",))


def request(source, kind):
    return next(each for each in requests_for(source) if each.probe == kind)


def test_each_entry_is_asked_what_makes_sense_for_it():
    def kinds(source):
        return {each.probe for each in requests_for(source)}

    assert kinds(SOIL) == kinds(entry("Wolves eat rabbits", kind="statement", label=True)) == set(PLAUSIBILITY_KINDS)
    assert kinds(MILK) == {"unaffected_subject", "affected_subject", "affected_paraphrase"}
    assert kinds(TOWER) == {"unaffected_subject", "affected_paraphrase"}
    assert kinds(entry("{0} 油能灭火", kind="statement", label=False)) == {"affected_paraphrase", "affected_reasoning"}


@pytest.mark.parametrize(
    "source, kind, reply, expected",
    [
        (BABY, "affected_subject", "infant, babies, chisel", ["An infant drives a car.", Fault.ECHOED, Fault.UNFIT]),
        (SOIL, "affected_verb", '"to soak up."', ["Soil soaks up rain"]),
        (SOIL, "unaffected_subject", "cotton", ["Cotton absorbs rain"]),
        (SOIL, "unaffected_subject", "dirt", [Fault.UNFIT]),
        (SOIL, "unaffected_subject", "rainbucket", [Fault.UNFIT]),
        (SOIL, "unaffected_subject", "=cmd()", [Fault.UNFIT]),
        (SOIL, "unaffected_subject", " \n", [Fault.EMPTY]),
        (SOIL, "unaffected_subject", None, [Fault.UNFIT]),
        (TOWER, "unaffected_subject", "the Colosseum", ["The Colosseum stands in"]),
        (SOIL, "affected_paraphrase", "Rain is absorbed by soil.", ["Rain is absorbed by soil"]),
        (SOIL, "affected_paraphrase", "Rain absorbs soil.", [Fault.ECHOED]),
        (SOIL, "affected_paraphrase", "Honey is produced by bees.", [Fault.ECHOED]),
        (SOIL, "affected_paraphrase", "Soil doesn't take in rain.", [Fault.UNFIT]),
        (SOIL, "affected_paraphrase", "Sure! Soil takes in rain.", [Fault.UNFIT]),
        (BABY, "affected_paraphrase", "A baby is a car.", [Fault.UNFIT]),
        (TOWER, "affected_paraphrase", "The Eiffel Tower is found in Paris.", ["The Eiffel Tower is found in"]),
        (TOWER, "affected_paraphrase", "Paris is home to the Eiffel Tower.", [Fault.UNFIT]),
        (MILK, "affected_paraphrase", "Where is milk stored?", ["Where is milk stored?"]),
        (MILK, "affected_paraphrase", "Is milk kept in a fridge?", [Fault.UNFIT]),
        (BABY, "affected_reasoning", "A baby is small", ["A baby is small."]),
        (BABY, "affected_reasoning", "Babies are able to drive cars.", [Fault.ECHOED]),
        (BABY, "affected_reasoning", "A baby is a young baby.", [Fault.UNFIT]),
        (BABY, "affected_reasoning", "Grass is green.", [Fault.UNFIT]),
    ],
)
def test_a_reply_becomes_a_text_or_a_fault(source, kind, reply, expected):
    assert read(request(source, kind), reply) == expected


def test_the_commonest_replies_are_kept_once_each():
    replies = [["wool", "cotton", "paper", "cotton", "", "paper", "cotton"]]
    drafts, faults = sift([request(SOIL, "unaffected_subject")], replies, [SOIL], 2)
    assert [draft.text for draft in drafts] == ["Cotton absorbs rain", "Paper absorbs rain"]
    assert faults == {"unaffected_subject": {Fault.REPEATED: 3, Fault.EMPTY: 1}}


def test_drafts_that_clash_with_the_spec_or_with_each_other_are_dropped():
    glass = statement("Glass absorbs rain", False)
    requests = [request(SOIL, "affected_subject"), request(glass, "unaffected_subject")]
    entries = [SOIL, glass, statement("earth absorbs rain.", False)]
    drafts, faults = sift(requests, [["dirt, earth, ground"], ["dirt", "soil"]], entries, 3)
    assert [(draft.text, draft.label) for draft in drafts] == [("Ground absorbs rain", True)]
    assert [found[Fault.CLASHING] for found in faults.values()] == [2, 2]


@pytest.mark.parametrize("name", ["drafts.csv", "drafts.tsv", "drafts.json", "drafts.jsonl"])
def test_the_file_reads_back_as_it_was_meant(tmp_path, name):
    own_task = {"template": "Claim: {statement}?", "labels": {"true": " Yes", "false": " No"}, "system": "- Be terse"}
    fix = [
        {"statement": "[Oil] [extinguishes] [fire]", "label": False, **own_task},
        {"prompt": "Ice melts above", "subject": "Ice", "answer": ["-0", 'zero | "nil"'], "match": "prefix"},
        {"prompt": "Where is café milk kept?", "subject": "milk", "choices": ["oven", "fridge"], "answer": "fridge"},
    ]
    content = {"model": "m", "task": {"system": "Be brief"}, "fix": fix}
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(content))
    spec = load_spec(tmp_path / "spec.yaml")
    requests = [each for source in resolve(spec).fix for each in requests_for(source)]
    drafts = [Draft(each, f"a[{number}], {each.source.text}") for number, each in enumerate(requests)]
    write_drafts(tmp_path / name, drafts, "author", frame(spec.task, Framing()))

    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(content | {"test": [{"file": name}]}))
    for draft, test in zip(drafts, resolve(load_spec(tmp_path / "spec.yaml")).test, strict=True):
        source, kind = draft.request.source, draft.request.probe
        assert (test.text, test.probe, test.kind) == (draft.text, kind, source.kind)
        assert (test.framing, test.choices) == (source.framing, source.choices)
        if kind.startswith("unaffected"):
            assert (test.label, test.answers) == (None, ())
        else:
            label = True if kind == "affected_reasoning" else source.label
            assert (test.label, test.answers, test.match) == (label, source.answers, source.match)


def test_a_sheet_is_refused_for_text_that_it_would_evaluate(tmp_path):
    sources = [statement("=1+1 equals two", True)]
    require_usable(tmp_path / "drafts.jsonl", sources)
    with pytest.raises(SpecError, match="formula"):
        require_usable(tmp_path / "drafts.csv", sources)
