"""The packages that only `pip install "cskspec[studio]"` brings."""

from importlib.util import find_spec

from cskspec.errors import Diagnostic, RunError

_FOR_ANALYSIS = ("scipy", "sklearn", "textblob", "umap")


def require_studio(*modules: str) -> None:
    """Those that an analysis needs, and `modules`."""
    if absent := [name for name in (*_FOR_ANALYSIS, *modules) if not find_spec(name)]:
        message = f"this needs the `studio` extra: {', '.join(absent)} cannot be imported"
        raise RunError(Diagnostic("missing-extra", message, 'Install it with: pip install "cskspec[studio]"'))
