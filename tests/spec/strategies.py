"""Hypothesis strategies for specs. `specs()` are valid to read and write; most of them do not resolve."""

from typing import Literal, get_args, get_origin

from hypothesis import strategies as st
from pydantic import ValidationError

from cskspec.spec import (
    GATES,
    DataFile,
    Edit,
    FamilyDescription,
    Item,
    Labels,
    LayerRule,
    Message,
    ModelRef,
    Require,
    Spec,
    Task,
)

AWKWARD = [
    *("null", "~", "No", "on", "3.10", "12:30", "5e-1", "010", "2024-13-01", "- a", "a: b", "a #b", "#", "{}", "*a"),
    *("[a] [b] [c]", "[C#] [is] [x]", "[a]  [b] [c]", "a[[0]]", 'say "x"', "back\\", "->", "with", " edge ", "30,000"),
    *("two\nlines", "two\n\n# lines\n", "tab\t.", "猫が魚を食べる", "é\x85\u2028\ufeff", "😀", "Plain words"),
]
texts = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), min_size=1, max_size=8).filter(str.strip)
layers = st.integers(0, 40)
ranges = st.tuples(layers, layers).map(lambda ends: tuple(sorted(ends)))


def some(model, required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional).map(lambda fields: model(**fields))


def options_of(model, name):
    return st.sampled_from(get_args(model.model_fields[name].annotation))


TASK = {
    "template": texts.map(lambda text: text + "{statement}"),
    "labels": texts.map(lambda text: Labels(true=text, false=text + "!")),
    "chat": st.sampled_from(["auto", True, False]),
    "format": st.sampled_from(["auto", "plain", "flan", "unifiedqa"]),
    "system": texts | st.just(""),
    "messages": st.lists(st.builds(Message, role=options_of(Message, "role"), content=texts), max_size=2),
}
OPTIONS = TASK | {
    "token": st.sampled_from(["subject", "verb", "object", "last", "auto"]),
    "match": st.sampled_from(["exact", "prefix", "contains"]),
    "kind": st.sampled_from(["affected_verb", "specificity"]),
}
several = st.lists(texts, max_size=3)
COMMON = OPTIONS | {"subject": texts, "verb": texts, "object": texts | st.just(""), "also": several}
columns = st.dictionaries(st.sampled_from(list(Item.model_fields)), texts | st.none(), max_size=2)
entries = st.one_of(
    some(Item, {"statement": texts}, label=st.booleans()),
    some(Item, {"statement": texts}, label=st.booleans(), **COMMON),
    some(Item, {"prompt": texts, "label": st.booleans()}),
    some(Item, {"prompt": texts}, answer=several, choices=several, rival=texts, **COMMON),
    some(DataFile, {"file": texts}, columns=columns, first=st.integers(1, 9), skip_bad_rows=st.booleans(), **OPTIONS),
)


@st.composite
def edits(draw):
    """Drawn from the model's own fields, so that a new setting is covered as soon as it is declared."""
    rules = some(LayerRule, {"rule": options_of(LayerRule, "rule")}, shift=st.integers(-3, 3), within=ranges)
    spans = ranges.map(lambda ends: tuple(range(ends[0], ends[1] + 1)))
    settings = {"layers": draw(st.just("auto") | spans | st.sets(layers, min_size=1, max_size=3).map(tuple) | rules)}
    scalars = st.one_of(st.integers(0, 50), st.floats(0, 1e20), st.booleans(), texts, st.none())
    for name in draw(st.lists(st.sampled_from(list(Edit.model_fields)), max_size=6)):
        is_choice = get_origin(Edit.model_fields[name].annotation) is Literal
        tried = settings | {name: draw(options_of(Edit, name) if is_choice else scalars)}
        try:
            Edit(**tried)
        except ValidationError:
            continue
        settings = tried
    return Edit(**settings)


names = st.sampled_from(["fc2", "mlp.down_proj", "null", "0"])
PARTS = {"blocks": names, "exit": st.lists(names, max_size=2), "attention": names, "projection": names}
families = some(FamilyDescription, PARTS, mlp=names, norm_after=names)


def specs():
    return some(
        Spec,
        {
            "model": some(
                ModelRef,
                {"name": texts},
                revision=texts,
                dtype=st.sampled_from(["float32", "bfloat16"]),
                family=families,
            ),
            "fix": st.lists(entries, min_size=1, max_size=3),
        },
        base=several,
        task=some(Task, **TASK),
        keep=st.lists(entries, max_size=2),
        test=st.lists(entries, max_size=2),
        edit=edits(),
        require=st.dictionaries(st.sampled_from(list(GATES)), st.floats(0, 1), max_size=4).map(Require.model_validate),
    )
