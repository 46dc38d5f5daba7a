"""A document to a `Spec`, with pydantic's findings put in the user's terms."""

from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches
from itertools import islice
from re import findall
from reprlib import repr as brief
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cskspec.errors import Diagnostic, Location
from cskspec.spec.document import Document, Key, Map, Seq
from cskspec.spec.limits import MAX_ITEMS, MAX_TEXT_LENGTH
from cskspec.spec.schema import DataFile, Item, Spec

_TAGS = ("<item>", "<file>", "<auto>", "<list>", "<rule>")  # pydantic names the branch of a union in an error's path
_MOST_NAMED = 50
# What other editors and data sets call our keys.
_SYNONYMS = {"paraphrases": "also", "target": "answer", "question": "prompt", "options": "choices", "locality": "keep"}
_LIST = "a list", "Write [a, b], or in YAML one item on each line after a dash."
_KEYS = "a set of keys", "See the spec that `cskspec init` writes for the shape."
_WHOLE_NUMBER = "a whole number", "Write digits only, such as 5."
_NUMBER = "a number", "Write it like 0.5 or 5e-1."
_TRUTH = "true or false", "Write true or false. Yes, no, 1 and 0 are read too."
_EXPECTED = {
    "string_type": ("text", "Put quotes around text that starts with [ or {."),
    "string_unicode": ("valid Unicode text", "Remove the escape that stands for half a character."),
    "string_pattern_mismatch": ("more than blank space", "Write the text, or leave the key out."),
    "string_too_long": (f"at most {MAX_TEXT_LENGTH:,} characters long", "Shorten it."),
    **dict.fromkeys(("tuple_type", "list_type"), _LIST),
    **dict.fromkeys(("model_type", "dict_type"), _KEYS),
    **dict.fromkeys(("int_type", "int_parsing"), _WHOLE_NUMBER),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), _NUMBER),
    **dict.fromkeys(("bool_type", "bool_parsing"), _TRUTH),
}


def suggest(word: str, valid: Collection[str]) -> str:
    """A hint that names the nearest valid word, or else all of them."""
    if close := get_close_matches(word.lower()[:100], valid, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Use one of: {', '.join(islice(valid, _MOST_NAMED))}{', ...' if len(valid) > _MOST_NAMED else '.'}"


def _suggest_key(word: str, valid: Collection[str]) -> str:
    synonyms = [other for other, ours in _SYNONYMS.items() if ours in valid]
    close = get_close_matches(word.lower()[:100], [*valid, *synonyms], n=1)
    return suggest(_SYNONYMS[close[0]] if close and close[0] in synonyms else word, valid)


def validate(document: Document) -> Spec:
    """The spec without its wrong parts, which are added to the document's problems.

    Going on with the rest lets one run report the later passes' errors too.
    """
    while True:
        try:
            return Spec.model_validate(document.root, strict=False)
        except ValidationError as failure:
            errors = failure.errors(include_url=False)
        for error in errors:
            path = path_of(error)
            if document.complete or error["type"] != "missing" or len(path) > 1:  # else its line was reported already
                location = document.locate(path, key=error["type"] == "extra_forbidden")
                document.problems.append(explain(error, Spec, location))
        _leave_out(document, [path_of(error) for error in errors])


def _leave_out(document: Document, paths: Sequence[Sequence[Key]]) -> None:
    document.complete = False
    root = document.root
    wrong_entries: dict[str, set[Key]] = {}
    for section, *rest in paths:
        if section in ("fix", "keep", "test") and rest:
            wrong_entries.setdefault(str(section), set()).add(rest[0])
        elif section == "edit" and rest and rest[0] in root.get("edit", ()):
            root["edit"] = _without(root["edit"], str(rest[0]))
        else:
            root.pop(str(section), None)
    for name, wrong in wrong_entries.items():
        entries, root[name] = root[name], Seq()
        for index, entry in enumerate(entries):
            if index not in wrong:
                root[name].put(entry, entries.places[index])
    for name, stand_in in (("model", "?"), ("fix", None)):
        if name not in root:
            root.put(name, stand_in, (1, 1, 1, 1))


def _without(node: Map, wrong: str) -> Map:
    rest = Map()  # a copy, because an alias may share the node
    for key, value in node.items():
        if key != wrong:
            rest.put(key, value, node.places[key])
    return rest


def path_of(error: ErrorDetails) -> list[Key]:
    last = len(error["loc"]) - 1 if error["type"] == "extra_forbidden" else None  # a key of the user's is no tag
    path = [step for index, step in enumerate(error["loc"]) if step not in _TAGS or index == last]
    key = error.get("ctx", {}).get("key")
    return [*path, key] if key else path


def explain(error: ErrorDetails, model: type[BaseModel], location: Location) -> Diagnostic:
    kind, given, context = error["type"], error["input"], error.get("ctx", {})
    name = next((step for step in reversed(path_of(error)) if isinstance(step, str)), "entry")
    if "hint" in context:
        return Diagnostic(kind, context["message"], context["hint"], location)
    if kind == "extra_forbidden":
        hint = _suggest_key(name, _keys_beside(error["loc"], model))
        if given is None and not hint.startswith("Did"):
            hint = f"If this is the rest of a text with a comma, put quotes around the text. {hint}"
        return Diagnostic("unknown-key", f"unknown key {brief(name)}", hint, location)
    if kind == "missing":
        return Diagnostic("missing-key", f"`{name}` is incomplete or missing", f"Add `{name}`. {_KEYS[1]}", location)
    if kind == "too_long" and context["max_length"] == MAX_ITEMS:
        return Diagnostic("too-large", f"`{name}` has more than {MAX_ITEMS:,} items", "Use fewer.", location)
    if kind == "literal_error":
        valid = [word.lower() for word in findall(r"\w+", context["expected"]) if word != "or"]
        expected, hint = f"one of {', '.join(valid)}", suggest(str(given) if isinstance(given, str) else "", valid)
    else:
        fallback = error["msg"].removeprefix("Input should be "), "Change it, or leave it out to get the default."
        expected, hint = _EXPECTED.get(kind, fallback)
    found = "nothing" if given is None else {Map: _KEYS[0], Seq: _LIST[0]}.get(type(given)) or brief(given)
    code = "too-large" if kind == "string_too_long" else "bad-value"
    return Diagnostic(code, f"`{name}` must be {expected}; found {found}", hint, location)


def _keys_beside(path: Sequence[Key], model: type[BaseModel]) -> list[str]:
    for step in path[:-1]:
        if step in ("<item>", "<file>"):
            model = Item if step == "<item>" else DataFile
        elif isinstance(step, str) and step in model.model_fields:
            model = next(_models_in(model.model_fields[step].annotation), model)
    return [*model.model_fields, *(["file"] if model is Item else [])]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
