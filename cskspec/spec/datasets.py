"""The published editing data sets: how each is recognised, and which of a record's fields are probes.

Nothing here checks a value. A piece of the wrong shape is passed on, and is refused as any other bad cell is.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

from cskspec.spec.entry import FactKind, PlausibilityKind
from cskspec.spec.probes import UNAFFECTED

Fields = dict[str, Any]  # an entry's keys, as a spec would give them
Record = Mapping[str, Any]


class Dataset(NamedTuple):
    name: str
    marks: tuple[str, ...]  # a file that has all of these columns is of this data set
    columns: Mapping[str, str]  # for the fields of the edit that are not under their own names
    probe_columns: tuple[str, ...]
    probes: Callable[[Fields, Record], Iterator[Fields]]  # from the edit, and the record that it came from
    probes_follow_fix: bool = True  # else only a file under `test` gives them
    flatten: Callable[[Record], Fields] | None = None  # makes columns of what is nested


def recognise(columns: Collection[str]) -> Dataset | None:
    return next((dataset for dataset in _DATASETS if all(mark in columns for mark in dataset.marks)), None)


_PLAUSIBILITY_COLUMNS: Mapping[str, PlausibilityKind] = {
    "unaffected_neighborhood_subject": "unaffected_subject",
    "unaffected_neighborhood_object": "unaffected_object",
    "affected_neighborhood_subject": "affected_subject",
    "affected_neighborhood_verb": "affected_verb",
    "affected_neighborhood_object": "affected_object",
    "affected_paraphrase": "affected_paraphrase",
    "affected_reasoning": "affected_reasoning",
}


def _plausibility_probes(edit: Fields, record: Record) -> Iterator[Fields]:
    for column, kind in _PLAUSIBILITY_COLUMNS.items():
        label = None if kind in (*UNAFFECTED, "affected_reasoning") else edit.get("label")
        for statement in _each(record.get(column)):
            yield {"statement": statement, "label": label, "kind": kind}


def _flatten_rome(record: Record) -> Fields:
    rewrite = record.get("requested_rewrite")
    if not isinstance(rewrite, dict):
        return {}
    prompt, subject = rewrite.get("prompt"), rewrite.get("subject")
    if isinstance(prompt, str) and "{}" in prompt:
        prompt = prompt.replace("{}", subject, 1) if isinstance(subject, str) and subject.strip() else None
    targets = {name: _first(rewrite.get(name)) for name in ("target_new", "target_true")}
    return {"prompt": prompt, "subject": subject, **targets}


def _rome_probes(edit: Fields, record: Record) -> Iterator[Fields]:
    yield from _rewrites(edit, record.get("paraphrase_prompts"), record.get("target_true"))
    yield from _facts("specificity", record.get("neighborhood_prompts"), record.get("target_true"), edit.get("answer"))


def _zsre_probes(edit: Fields, record: Record) -> Iterator[Fields]:
    yield from _rewrites(edit, record.get("rephrase"), record.get("answers"))
    yield from _facts("specificity", record.get("loc"), record.get("loc_ans"))


def _easyedit_probes(edit: Fields, record: Record) -> Iterator[Fields]:
    yield from _rewrites(edit, record.get("rephrase_prompt") or record.get("rephrase"), record.get("ground_truth"))
    neighbours, truth = record.get("locality_prompt"), record.get("locality_ground_truth")
    yield from _facts("specificity", neighbours, truth, edit.get("answer"))
    yield from _grouped_facts("specificity", record.get("locality"))
    yield from _grouped_facts("portability", record.get("portability"))


def _rewrites(edit: Fields, paraphrases: Any, old_answer: Any) -> Iterator[Fields]:
    yield from _facts("efficacy", edit.get("prompt"), edit.get("answer"), old_answer)
    yield from _facts("generalisation", paraphrases, edit.get("answer"), old_answer)


def _grouped_facts(kind: FactKind, groups: Any) -> Iterator[Fields]:
    for group in groups.values() if isinstance(groups, dict) and "prompt" not in groups else [groups]:
        for fact in _each(group):
            pair = fact if isinstance(fact, dict) else {"prompt": fact}
            yield from _facts(kind, pair.get("prompt"), pair.get("ground_truth"))


def _facts(kind: FactKind, prompts: Any, answer: Any, rival: Any = None) -> Iterator[Fields]:
    answer, rival = _first(answer), _first(rival)
    for prompt in _each(prompts):
        yield {"prompt": prompt, "answer": answer, "rival": None if rival == answer else rival, "kind": kind}


def _each(value: Any) -> list[Any]:
    """The items of a list, or the value alone, without those that are blank."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if (item.strip() if isinstance(item, str) else item is not None)]


def _first(answers: Any) -> Any:
    """The literature scores only the first of several answers, and of its aliases. ROME keeps one under `str`."""
    while isinstance(answers, list | dict):
        answers = answers.get("str") if isinstance(answers, dict) else next(iter(_each(answers)), None)
    return answers.strip() or None if isinstance(answers, str) else answers


_DATASETS = (
    Dataset(
        "MEMIT-CSK-PROBE",
        ("prompt", "affected_paraphrase"),
        {},
        tuple(_PLAUSIBILITY_COLUMNS),
        _plausibility_probes,
        probes_follow_fix=False,
    ),
    Dataset(
        "ROME's CounterFact",
        ("requested_rewrite",),
        {"answer": "target_new"},
        ("requested_rewrite", "target_true", "paraphrase_prompts", "neighborhood_prompts"),
        _rome_probes,
        flatten=_flatten_rome,
    ),
    Dataset(
        "MEND's zsRE",
        ("src", "alt"),
        {"prompt": "src", "answer": "alt"},
        ("answers", "rephrase", "loc", "loc_ans"),
        _zsre_probes,
    ),
    Dataset(
        "EasyEdit's records",  # its CounterFact, and KnowEdit
        ("prompt", "target_new"),
        {"answer": "target_new"},
        (
            *("ground_truth", "rephrase_prompt", "rephrase"),
            *("locality_prompt", "locality_ground_truth", "locality", "portability"),
        ),
        _easyedit_probes,
    ),
)
