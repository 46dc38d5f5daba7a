"""Anyone can seal a lock, so its checksum vouches for nothing that is in it."""

import pytest

from cskspec.errors import Location, SpecError
from cskspec.report.lock import sealed
from cskspec.report.lock_reader import read_lock


def read(folder, entry):
    (folder / "patch.lock").write_text(sealed(f"digest: d\nbase: b\nfix: [{entry}]\n"))
    return read_lock(folder / "patch.safetensors", "d", "b", Location("spec.yaml"))


def test_an_empty_or_unknown_role_is_no_role(tmp_path):
    [entry] = read(tmp_path, "{statement: Ice melts, label: true, roles: {subject: Ice, verb: '', other: melts}}")
    assert entry.roles == {"subject": (0, 3)}


@pytest.mark.parametrize("entry", ["a", "{label: true}", "{statement: a, roles: [a]}", "{statement: a, task: 9}"])
def test_another_layout_is_refused(tmp_path, entry):
    with pytest.raises(SpecError, match="lock-damaged"):
        read(tmp_path, entry)
