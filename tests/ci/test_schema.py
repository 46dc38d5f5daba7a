"""The JSON Schema agrees with the reader, on YAML as an editor reads it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from cskspec.spec import Spec, starter, write_spec
from cskspec.spec.json_schema import SHORT_FORMS, json_schema
from cskspec.spec.validation import validate
from cskspec.spec.yaml_reader import read_yaml
from tests.spec.strategies import specs

ROOT = Path(__file__).parents[2]
VALIDATOR = Draft7Validator(json_schema())


def as_an_editor_reads(text):
    yaml = YAML(typ="safe", pure=True)  # 1.2, whose core schema has no dates
    yaml.constructor.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
    return json.loads(json.dumps(yaml.load(text)))  # which makes every key text


def schema_errors(text):
    return [error.message for error in VALIDATOR.iter_errors(as_an_editor_reads(text))]


def reader_errors(text):
    document = read_yaml(text, "spec.yaml")
    validate(document)
    return [str(problem) for problem in document.problems]


def spec_with(line):
    sections = {"model": "model: gpt2", "fix": "fix: [{statement: Ice is cold, label: true}]"}
    return "\n".join((sections | {line.partition(":")[0]: line}).values())


def published_specs():
    for file in sorted([*ROOT.glob("specs/*.yaml"), *ROOT.glob("examples/*/spec.yaml")]):
        yield pytest.param(file.read_text("utf-8"), id=file.name)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for block in re.findall(r"(?ms)^```yaml\n(.*?)^```", page.read_text("utf-8")):
            if re.search("(?m)^model:", block) and re.search("(?m)^fix:", block):
                yield pytest.param(block, id=page.name)
    yield pytest.param(starter("yaml"), id="init")


def before_validators(schema):
    if isinstance(schema, dict) and schema.get("type") == "function-before":
        yield schema["function"]["function"].__name__
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from before_validators(part)


def test_the_committed_schema_is_up_to_date():
    Draft7Validator.check_schema(VALIDATOR.schema)
    printed = subprocess.check_output([sys.executable, "-m", "cskspec", "schema"], text=True)
    is_fresh = (ROOT / "grammar/spec.schema.json").read_text("utf-8") == printed
    assert is_fresh, "Run: cskspec schema > grammar/spec.schema.json"


def test_each_short_form_has_its_validator():
    Spec.model_rebuild()
    assert SHORT_FORMS.keys() <= set(before_validators(Spec.__pydantic_core_schema__))


@pytest.mark.parametrize("text", list(published_specs()))
def test_published_specs_fit(text):
    assert schema_errors(text) == []


@settings(max_examples=25)
@given(specs())
def test_written_specs_fit(spec):
    assert schema_errors(write_spec(spec, "yaml")) == []


@pytest.mark.parametrize(
    "line",
    [
        "version: 1",
        "model: {name: gpt2, revision: 1234567, dtype: bfloat16}",
        "task:",
        "task: {labels: {true: Yes, false: No}, chat: no, system: ''}",
        "task: {chat: auto, messages: [{role: user, content: 42}]}",
        "fix: [{statement: Ice is cold, label: yes}, {statement: Ice is hot, label: 0}]",
        "fix: [{statement: Ice is cold, label: TRUE}, {statement: Ice is hot, label: 'False', also: Ice is warm}]",
        "fix: [{prompt: Python, answer: 3.10}, {prompt: Is it, answer: No}, {prompt: It is, answer: true}]",
        "fix: [{prompt: It was, answer: [2024-01-01, 12:30, 8]}, {prompt: Pick, choices: [1, 2], answer: 2}]",
        "fix: [{file: a.csv, columns: {statement: 2024, label: null}, first: 10, skip_bad_rows: yes, token: last}]",
        "keep:",
        "keep: [Ice is cold, {prompt: Ice is, answer: null}]",
        "edit: {layers: 4..8, learning_rate: 5e-1, statistics_weight: 1e4}",
        "edit: {layers: 4}",
        "edit: {layers: [4, 6]}",
        "edit: {layers: auto, rank: null}",
        "edit: {layers: {rule: max_moving_average, window: 5, shift: -1, within: 0..17}}",
        "edit: {layers: {rule: earliest, within: [0, 17]}}",
        "require: {efficacy: 95%, kept: 1, relapse: 0.02, spillover: 2.5 %, perplexity_rise: 150%, f1: 90%}",
    ],
)
def test_short_forms_fit(line):
    assert reader_errors(spec_with(line)) == schema_errors(spec_with(line)) == []


@pytest.mark.parametrize(
    "line",
    [
        "kepe: []",
        "version: 2",
        "model:",
        "model: {nmae: gpt2}",
        "model: {name: gpt2, dtype: fp16}",
        "task: {chat: maybe}",
        "task: {labels: {true: Yes}}",
        "task: {labels: {true: Yes, false: No, maybe: Perhaps}}",
        "fix: Ice is cold",
        "fix: [{promt: Ice is, answer: cold}]",
        "fix: [{statement: Ice is cold, label: ture}]",
        "fix: [{statement: Ice is cold, label: 2}]",
        "fix: [{prompt: [Ice], answer: cold}]",
        "fix: [{file: a.csv, answer: cold}]",
        "edit: {token: noun}",
        "edit: {layers: 3:8}",
        "edit: {layers: 4-8}",
        "edit: {layers: {rule: best}}",
        "edit: {steps: 0}",
        "require: {efficasy: 95%}",
        "require: {efficacy: 95}",
    ],
)
def test_mistakes_do_not_fit(line):
    assert reader_errors(spec_with(line)) and schema_errors(spec_with(line))


def test_a_misspelt_column_does_not_fit():
    assert schema_errors(spec_with("fix: [{file: a.csv, columns: {statment: Claim}}]"))
