"""A compiler for model edits: a spec in, a verified safetensors patch out."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cskspec.commands.analyse import analyse as analyse
    from cskspec.commands.check import check as check
    from cskspec.commands.compare import compare as compare
    from cskspec.commands.compile import compile as compile
    from cskspec.commands.compile import verify_patch as verify_patch
    from cskspec.commands.diagnose import diagnose as diagnose
    from cskspec.commands.finetune import finetune as finetune
    from cskspec.commands.mend import train_editor as train_editor
    from cskspec.commands.probe import draft_probes as draft_probes
    from cskspec.commands.trace import causal_trace as causal_trace
    from cskspec.commands.tune import tune as tune
    from cskspec.commands.write import fmt as fmt
    from cskspec.commands.write import init as init
    from cskspec.errors import CskspecError as CskspecError
    from cskspec.errors import RunError as RunError
    from cskspec.errors import SpecError as SpecError
    from cskspec.patch.apply import apply as apply
    from cskspec.patch.export import export as export
    from cskspec.patch.header import read_header as read_header
    from cskspec.patch.patched import patched as patched
    from cskspec.report.record import Report as Report
    from cskspec.spec import Spec as Spec
    from cskspec.spec import load_spec as load_spec
    from cskspec.studio.launch import open_studio as open_studio

__version__ = "0.1.0"

# Each name is imported when it is first used, since torch takes seconds to load and most commands do without it.
_HOMES = {
    "CskspecError": "errors",
    "Report": "report.record",
    "RunError": "errors",
    "Spec": "spec",
    "SpecError": "errors",
    "analyse": "commands.analyse",
    "apply": "patch.apply",
    "causal_trace": "commands.trace",
    "check": "commands.check",
    "compare": "commands.compare",
    "compile": "commands.compile",
    "diagnose": "commands.diagnose",
    "draft_probes": "commands.probe",
    "export": "patch.export",
    "finetune": "commands.finetune",
    "fmt": "commands.write",
    "init": "commands.write",
    "load_spec": "spec",
    "open_studio": "studio.launch",
    "patched": "patch.patched",
    "read_header": "patch.header",
    "train_editor": "commands.mend",
    "tune": "commands.tune",
    "verify_patch": "commands.compile",
}


def __dir__() -> list[str]:
    return list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'cskspec' has no attribute {name!r}")
    return getattr(import_module(f"cskspec.{_HOMES[name]}"), name)
