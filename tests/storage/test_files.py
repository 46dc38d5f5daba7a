import errno
import os

import numpy as np
import pytest
from safetensors.numpy import save_file

from cskspec.errors import RunError
from cskspec.storage.files import new_folder, replacing


@pytest.fixture
def usual_umask():
    previous = os.umask(0o022)
    yield
    os.umask(previous)


def test_a_file_changes_only_when_the_block_ends(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with replacing(path) as temporary:
        temporary.write_text("new")
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left on device"), RunError)],
)
def test_a_fault_leaves_things_as_they_were(tmp_path, fault, raised):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(raised), replacing(path) as temporary:
        temporary.write_text("half")
        raise fault
    with pytest.raises(raised), new_folder(tmp_path / "folder") as temporary:
        (temporary / "file").write_text("half")
        raise fault
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_safetensors_files_get_normal_permissions(tmp_path, usual_umask):
    with replacing(tmp_path / "file") as temporary:
        save_file({"a": np.zeros(1)}, temporary)
    with new_folder(tmp_path / "folder") as temporary:
        save_file({"a": np.zeros(1)}, temporary / "file")
    modes = [(tmp_path / name).stat().st_mode & 0o777 for name in ("file", "folder", "folder/file")]
    assert modes == [0o644, 0o755, 0o644]


def test_a_replaced_file_keeps_its_mode_and_its_links(tmp_path):
    path, link = tmp_path / "file", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with replacing(link) as temporary:
        temporary.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


def test_a_folder_may_take_the_place_of_an_empty_one(tmp_path):
    (tmp_path / "empty").mkdir()
    with new_folder(tmp_path / "empty") as temporary:
        (temporary / "file").write_text("new")
    assert (tmp_path / "empty" / "file").read_text() == "new"


@pytest.mark.parametrize(("writer", "name"), [(new_folder, "."), (new_folder, "notes"), (replacing, ".")])
def test_a_users_files_are_refused_before_any_work(tmp_path, writer, name):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(RunError, match="output-exists"), writer(tmp_path / name):
        pytest.fail("the block ran")
    assert (tmp_path / "notes").read_text() == "mine"


def test_of_two_writers_of_one_folder_the_first_to_finish_wins(tmp_path):
    path = tmp_path / "folder"
    with pytest.raises(RunError, match="output-exists"), new_folder(path) as slow:
        (slow / "file").write_text("slow")
        with new_folder(path) as quick:
            (quick / "file").write_text("quick")
    assert (path / "file").read_text() == "quick"
    assert list(tmp_path.iterdir()) == [path]


def test_a_path_through_a_file_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RunError, match="cannot-write"), replacing(tmp_path / "file" / "below"):
        pytest.fail("the block ran")
