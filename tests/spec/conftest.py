from pathlib import Path
from textwrap import dedent

import pytest

from cskspec.errors import SpecError
from cskspec.spec import load_spec, resolve


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file into an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = Path(name)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return path

    return write


@pytest.fixture
def program(write):
    return lambda text, name="spec.yaml": resolve(load_spec(write(name, text)))


@pytest.fixture
def errors(program):
    def errors(text, name="spec.yaml"):
        with pytest.raises(SpecError) as raised:
            program(text, name)
        return raised.value.diagnostics

    return errors
