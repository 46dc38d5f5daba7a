"""What a patch says about itself. Reading it checks the whole file, and needs neither torch nor numpy."""

import json
import math
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, NonNegativeInt, ValidationError

from cskspec.errors import Diagnostic, RunError, SpecError
from cskspec.storage import cache
from cskspec.storage.fingerprint import bare_name
from cskspec.storage.layout import Layout, read_layout

FORMAT_VERSION = 1
METADATA_KEY = "cskspec"  # a single key, because safetensors writes several in a varying order
NAME_A_PATCH = "Name the patch.safetensors that `cskspec compile` wrote."
_PASS_OR_FORCE = "Compile a patch that passes, or accept it with --force."

# A change of rank 0 has no bytes, so only this keeps its shape from asking for any amount of memory.
_Side = Annotated[int, Field(ge=1, le=2**20)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", from_attributes=True, defer_build=True)


class GateFigures(Record):
    """A gate as it was measured. A report's gate is accepted in its place."""

    name: str
    direction: Literal["at_least", "at_most"]
    limit: FiniteFloat
    value: float | None  # None reads "not measured"
    count: int | None = None
    total: int | None = None
    passed: bool


class Provenance(Record):
    """Where a patch came from, and what it proved. It holds no user text, path or time."""

    base: str  # the fingerprint of the model that it is for
    stack: tuple[str, ...] = ()  # the names of the patches under its spec's `base`
    digest: str  # of what the solver was given
    method: str
    token: Literal["subject", "verb", "object", "last"]
    layers: tuple[NonNegativeInt, ...]
    passed: bool
    gates: tuple[GateFigures, ...]


class Module(Record):
    """One edited matrix."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.]+$")]  # as in the loaded model, without `.weight`
    shape: tuple[_Side, _Side]  # of the stored weight
    transposed: bool  # True when that is [in, out], as in Conv1D
    rank: NonNegativeInt
    before: dict[str, str]  # the hash of the base matrix in each float dtype
    after: dict[str, str]  # and of the patched one

    @property
    def weight_name(self) -> str:
        return f"{self.name}.weight"

    @property
    def dense(self) -> bool:
        """Whether the file holds the change itself, that being no larger than its factors."""
        return self.rank * sum(self.shape) >= math.prod(self.shape)

    @property
    def tensor_shapes(self) -> dict[str, tuple[int, ...]]:
        """Its tensors in the file. Their product is the change."""
        rows, columns = self.shape
        if self.dense:
            return {f"{self.name}.dense": self.shape}
        return {f"{self.name}.left": (rows, self.rank), f"{self.name}.right": (self.rank, columns)}


class Header(Provenance):
    version: int
    checksum: str  # of the tensors and every other field
    modules: tuple[Module, ...]

    @property
    def name(self) -> str:
        """What later patches know it by. A new test or gate changes the checksum, and must not make them stale."""
        return cache.key(self.base, self.digest, [module.model_dump() for module in self.modules])

    @property
    def rank(self) -> int:
        """The largest of any module; 0 for an empty patch."""
        return max((module.rank for module in self.modules), default=0)


def checksum(fields: Mapping[str, Any], hashes: Mapping[str, str]) -> str:
    """The tensors' shapes and dtype need no place in it: they must be those that the fields declare."""
    return cache.key({name: value for name, value in fields.items() if name != "checksum"}, hashes)


def sealed(header: Header, hashes: Mapping[str, str]) -> str:
    """The metadata for a file that has this header and these tensors, with its checksum filled in."""
    fields = header.model_dump()
    return json.dumps(fields | {"checksum": checksum(fields, hashes)}, sort_keys=True, separators=(",", ":"))


def read_header(path: str | PathLike[str]) -> Header:
    return read_checked(Path(path))[0]


def read_checked(path: Path) -> tuple[Header, Layout]:
    """Give a patch's header and the places of its tensors, having checked every byte."""
    try:
        layout = read_layout(path)
        return _checked_header(path, layout), layout
    except OSError as error:
        message = f"could not read {path}: {error.strerror}"
        raise RunError(Diagnostic("patch-unreadable", message, NAME_A_PATCH)) from error
    except (ValueError, RecursionError) as error:
        reason = "its metadata is malformed" if isinstance(error, ValidationError | json.JSONDecodeError) else error
        hint = "Fetch the patch again, or compile its spec. In a git clone, run `git lfs pull`."
        raise SpecError(Diagnostic("patch-damaged", f"{path} is damaged or is not a patch: {reason}", hint)) from error


def require_passed(header: Header, path: Path, hint: str = _PASS_OR_FORCE) -> None:
    if not header.passed:
        failed = ", ".join(gate.name for gate in header.gates if not gate.passed)
        message = f"{path} failed its gates" + (f": {failed}" if failed else "")
        raise SpecError(Diagnostic("patch-failed", message, hint))


def _checked_header(path: Path, layout: Layout) -> Header:
    text = layout.metadata.get(METADATA_KEY)
    fields = json.loads(text) if isinstance(text, str) else None
    if not isinstance(fields, dict):
        raise SpecError(Diagnostic("not-a-patch", f"{path} is a safetensors file, but not a patch", NAME_A_PATCH))
    if fields.get("version") != FORMAT_VERSION:
        message = f"{path} has format version {fields.get('version')!r}, and this release reads {FORMAT_VERSION}"
        raise SpecError(Diagnostic("patch-version", message, "Upgrade cskspec, or compile the spec again."))

    header = Header.model_validate(fields)
    if header.checksum != checksum(fields, layout.hashes):
        raise ValueError("its checksum does not match")
    if len({bare_name(module.name) for module in header.modules}) < len(header.modules):
        raise ValueError("it names a matrix twice")
    declared = [
        (name, "F32", shape, 4 * math.prod(shape))
        for module in header.modules
        for name, shape in module.tensor_shapes.items()
    ]
    found = [(name, tensor.dtype, tensor.shape, tensor.end - tensor.start) for name, tensor in layout.tensors.items()]
    if sorted(declared) != sorted(found):
        raise ValueError("its tensors are not those that it declares")
    return header
