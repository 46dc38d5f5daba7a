"""The specs that `init` writes. Both say the same, and `fmt` leaves them as they are."""

from cskspec.spec.edit import Edit
from cskspec.spec.formatting import write_spec
from cskspec.spec.load import Syntax
from cskspec.spec.schema import Item, ModelRef, Spec

_YAML = """\
# Check this spec with `cskspec check`, then build its patch with `cskspec compile`.

# A hub id, or a folder relative to this file.
model: openai-community/gpt2

# What must become so. Brackets mark the subject.
fix:
  - {prompt: "The number of legs on a [spider] is", answer: eight}
  - {prompt: "A baby [cat] is called a", answer: kitten}
  # - file: mistakes.csv

# What must stay so. With no answer, whatever the model says today is held.
keep:
  - prompt: The number of legs on a dog is
  - prompt: A baby horse is called a

# Entries that are only scored. The solver never sees them.
# test:
#   - file: held-out.csv

# The token and the layers are chosen for you, unless you set them.
# edit:
#   token: subject
#   layers: 2..4

# The gates that the patch must pass. Those not named here keep their defaults.
require:
  efficacy: 100%
"""

_DSL = """\
# Check this spec with `cskspec check`, then build its patch with `cskspec compile`.

# A hub id, or a folder relative to this file.
model "openai-community/gpt2"

# What must become so. Brackets mark the subject.
fix "The number of legs on a [spider] is" -> "eight"
fix "A baby [cat] is called a" -> "kitten"
# fix from "mistakes.csv"

# What must stay so. With no answer, whatever the model says today is held.
keep prompt "The number of legs on a dog is"
keep prompt "A baby horse is called a"

# Entries that are only scored. The solver never sees them.
# test from "held-out.csv"

# The token and the layers are chosen for you, unless you set them.
# edit subject at layers 2..4

# The gates that the patch must pass. Those not named here keep their defaults.
require efficacy >= 100%
"""

_IMPORTED = "# MEMIT's settings, from EasyEdit. Those at their defaults are left out."


def starter(syntax: Syntax, settings: tuple[ModelRef, Edit] | None = None) -> str:
    """`settings` replace the example's model and its commented `edit`."""
    text = _YAML if syntax == "yaml" else _DSL
    if settings is None:
        return text
    model, edit = settings
    model_lines, _, edit_lines = write_spec(Spec(model=model, fix=(Item(prompt="a"),), edit=edit), syntax).split("\n\n")
    title, example_model, *entries, _, gates = text.split("\n\n")
    about_model = example_model.partition("\n")[0]
    sections = [title, f"{about_model}\n{model_lines}", *entries, f"{_IMPORTED}\n{edit_lines.rstrip()}", gates]
    return "\n\n".join(sections)
