"""The JSON Schema that editors use for a YAML spec, made from the spec's models.

The reader takes every scalar as typed, but to an editor, which reads YAML 1.2, `3.10` is a number and `yes` is text.
The schema describes what the editor sees, with the short forms that validators spell out for the models.
"""

from collections.abc import Callable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from cskspec.spec.schema import Item, Spec


def _spelled(pattern: str, advice: str) -> JsonSchemaValue:
    return {"type": "string", "pattern": f"^({pattern})$", "patternErrorMessage": advice}


_TEXT = {"type": ["string", "number", "boolean"]}
_NOTHING = {"type": "null"}
_LAYER = {"type": "integer", "minimum": 0}
_RANGE = _spelled(r"[0-9]+( *\.\. *[0-9]+)?", "Write a range of layers as 4..8.")
_PERCENTAGE = _spelled(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)? ?%", "Write a limit as 95% or 0.95.")
# JSON Schema has no flag for ignoring case.
_TRUTH = _spelled("[Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy][Ee][Ss]|[Nn][Oo]|0|1", "Write true or false.")


def _either(*forms: JsonSchemaValue) -> JsonSchemaValue:
    """Forms that do not overlap, since `anyOf` clutters the hover text. An editor explains a mistake by the first."""
    flat = [each for form in forms for each in form.get("oneOf", [form])]
    return {"oneOf": [form for index, form in enumerate(flat) if form not in flat[:index]]}


# For each validator that runs before a field's own: from the schema of what it gives, that of what it takes.
SHORT_FORMS: dict[str, Callable[[JsonSchemaValue], JsonSchemaValue]] = {
    "_read_layers": lambda layers: _either(_RANGE, _LAYER, layers),
    "_read_limit": lambda fraction: _either(fraction, _PERCENTAGE),
    "_read_range": lambda ends: _either(_RANGE, _LAYER, ends),
    "_spell_out_statements": lambda entries: entries | {"items": _either(entries["items"], _TEXT)},
    "listed": lambda texts: _either(texts["items"], texts, _NOTHING),
    "read_truth": lambda truth: _either(_TRUTH, truth, {"type": "integer", "minimum": 0, "maximum": 1}),
}


def json_schema() -> JsonSchemaValue:
    """In draft 7, which every editor reads. Rules that span several keys are left to `check`."""
    schema = Spec.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_ForEditors)
    definitions = schema.pop("$defs")
    for name, section in schema["properties"].items():
        notes = {key: section.pop(key) for key in ("description", "default") if key in section}
        # A model may be only its name, and a heading may have nothing under it.
        schema["properties"][name] = notes | _either(section, _TEXT if name == "model" else _NOTHING)
    columns = definitions["DataFile"]["properties"]["columns"]
    columns["properties"] = dict.fromkeys(Item.model_fields, _either(_TEXT, _NOTHING))
    columns["additionalProperties"] = False
    # yaml-language-server takes the bare keys `true` and `false` for additional ones, so these are counted instead.
    definitions["Labels"] |= {"additionalProperties": True, "maxProperties": 2}
    for model in (schema, *definitions.values()):
        del model["title"]  # it is only the class's name
    return schema | {"$schema": "http://json-schema.org/draft-07/schema#", "definitions": definitions}


class _ForEditors(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return dict(_TEXT)

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        spelled_out = super().function_before_schema(schema)
        short_forms = SHORT_FORMS.get(schema["function"]["function"].__name__)
        return short_forms(spelled_out) if short_forms else spelled_out

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return _either(self.generate_inner(schema["schema"]), _NOTHING)

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        array = super().tuple_schema(schema)
        return {"items" if key == "prefixItems" else key: value for key, value in array.items()}  # draft 7's name

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Completion types a key's default, so an empty one is left out."""
        empty: tuple[Any, ...] = (None, ())
        return (
            self.generate_inner(schema["schema"]) if schema.get("default") in empty else super().default_schema(schema)
        )

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # it would only repeat the key
