"""The spec language: YAML or the DSL to a `Spec`, and a `Spec` to the `Program` that the later passes read."""

from cskspec.spec.data import Columns
from cskspec.spec.edit import Edit, LayerRule
from cskspec.spec.entry import Entry
from cskspec.spec.family import FamilyDescription
from cskspec.spec.formatting import format_spec, write_spec
from cskspec.spec.gates import GATES, GateRule, Require
from cskspec.spec.load import Syntax, load_spec, read_statements, syntax_of
from cskspec.spec.program import Program, Requirement, resolve
from cskspec.spec.roles import is_unspaced, is_word_boundary
from cskspec.spec.schema import DataFile, Item, Labels, Message, ModelRef, Spec, Task
from cskspec.spec.starter import starter

__all__ = [
    "GATES",
    "Columns",
    "DataFile",
    "Edit",
    "Entry",
    "FamilyDescription",
    "GateRule",
    "Item",
    "Labels",
    "LayerRule",
    "Message",
    "ModelRef",
    "Program",
    "Require",
    "Requirement",
    "Spec",
    "Syntax",
    "Task",
    "format_spec",
    "is_unspaced",
    "is_word_boundary",
    "load_spec",
    "read_statements",
    "resolve",
    "starter",
    "syntax_of",
    "write_spec",
]
