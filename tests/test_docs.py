"""The manual lists every code, option and call, its links lead somewhere, and its command lines are understood."""

import ast
import re
import shlex
from itertools import product
from pathlib import Path

import pytest
from typer.main import get_command

import cskspec
from cskspec.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = get_command(app).commands


def nodes(tree, kind):
    return [node for node in ast.walk(tree) if isinstance(node, kind)]


def takes_a_code(definition):
    if isinstance(definition, ast.ClassDef):
        return any(takes_a_code(each) for each in nodes(definition, ast.FunctionDef) if each.name == "__init__")
    return any(parameter.arg == "code" for parameter in definition.args.args)


def literals_bound(target, value):
    """The pairs of name and text that `target = value` can make."""
    match target, value:
        case ast.Name(name), ast.Constant(str(text)):
            yield name, text
        case _, ast.IfExp(_, one, other):
            yield from literals_bound(target, one)
            yield from literals_bound(target, other)
        case ast.Tuple(targets), ast.Tuple(values):
            for pair in zip(targets, values, strict=False):
                yield from literals_bound(*pair)


def texts(expression, bound):
    """What an expression can come to, as far as its module's literals tell."""
    match expression:
        case ast.Constant(str(text)):
            return [text]
        case ast.Name(name) | ast.FormattedValue(ast.Name(name)):
            return [text for each, text in bound if each == name]
        case ast.JoinedStr(parts):
            return ["".join(pieces) for pieces in product(*(texts(part, bound) for part in parts))]
    return []


def codes_in_source():
    modules = [ast.parse(file.read_bytes()) for file in ROOT.glob("cskspec/**/*.py")]
    definitions = [each for module in modules for each in nodes(module, ast.FunctionDef | ast.ClassDef)]
    makers = {"Diagnostic", *(each.name for each in definitions if takes_a_code(each))}
    for module in modules:
        bound = [pair for each in nodes(module, ast.Assign) for pair in literals_bound(each.targets[0], each.value)]
        for call in nodes(module, ast.Call):
            if ast.unparse(call.func).rpartition(".")[2] in makers:
                # The code comes first or second, and unlike a message it has no spaces.
                yield from (text for argument in call.args[:2] for text in texts(argument, bound) if " " not in text)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def command_lines():
    """What follows `cskspec` in the shell examples."""
    for page in PAGES:
        for block in re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text("utf-8")):
            for line in re.findall(r"(?m)(?:^|/bin/|-m )cskspec ([^#>&\n]+)", block):
                yield pytest.param(shlex.split(line), id=f"{page.name}: {line.strip()}")


@pytest.mark.parametrize("words", list(command_lines()))
def test_command_lines_parse(words):
    name, *arguments = words
    assert COMMANDS[name].make_context(name, arguments).args == []


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_listed_with_all_its_options(name):
    index = prose(ROOT / "docs/commands.md")
    (row,) = re.findall(rf"(?m)^\| `{name}\b[^`]*` \| .* \| (?:yes|no|that one only) \|$", index)
    linked = [(ROOT / "docs" / page).read_text("utf-8") for page in re.findall(r"\((\w+\.md)", row)]
    mentioned = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join([index, *linked])))
    options = [each.opts for each in COMMANDS[name].params if each.param_type_name == "option"]
    assert [spellings for spellings in options if mentioned.isdisjoint(spellings)] == []


def test_each_public_name_is_listed():
    section = prose(ROOT / "docs/commands.md").partition("## Python API")[2]
    assert [name for name in dir(cskspec) if not re.search(rf"`{name}[(`]", section)] == []


def test_the_errors_page_lists_each_code_once():
    listed = re.findall(r"(?m)^\| `([^`]+)` \|", prose(ROOT / "docs/errors.md"))
    assert sorted(listed) == sorted(set(codes_in_source()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not resolves(link, page)] == []
