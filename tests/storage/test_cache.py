import subprocess
import sys

import pytest
import torch

from cskspec.storage import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CSKSPEC_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_keys_follow_content():
    assert cache.key({"a": 1, "b": 2}, (3,)) == cache.key({"b": 2, "a": 1}, [3])
    assert len({cache.key("ab", "c"), cache.key("a", "bc"), cache.key(1), cache.key("1"), cache.key(True)}) == 5


def test_views_and_odd_tensors_come_back_equal():
    matrix = torch.arange(6.0).reshape(2, 3)
    tensors = {
        "matrix": matrix,
        "same": matrix,
        "view": matrix.T,
        "narrow": matrix.bfloat16(),
        "scalar": torch.tensor(3),
        "empty": torch.zeros(0, 4),
    }
    cache.store_tensors("kind", "key", tensors)
    torch.testing.assert_close(cache.load_tensors("kind", "key"), tensors, rtol=0, atol=0)
    assert cache.load_tensors("other", "key") is None


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-1], lambda old: old[:-1] + b"\x01"])
def test_an_entry_is_computed_once_and_again_when_damaged(folder, damage):
    calls = []

    def compute():
        calls.append(None)
        return {"value": torch.ones(4)}

    def fetch():
        return cache.cached_tensors("kind", "key", compute)["value"].tolist(), len(calls)

    assert fetch() == fetch() == ([1, 1, 1, 1], 1)
    entry = folder / "kind" / "key"
    entry.write_bytes(damage(entry.read_bytes()))
    assert fetch() == fetch() == ([1, 1, 1, 1], 2)


def test_an_unwritable_cache_stops_nothing(folder):
    folder.write_text("a file where the folder should be")
    assert cache.cached_tensors("kind", "key", lambda: {"value": torch.ones(1)})["value"].item() == 1


def test_racing_and_killed_writers_leave_a_whole_entry():
    script = (
        "import sys\n"
        "from cskspec.storage import cache\n"
        "for turn in range(10**5):\n"
        "    cache.store_bytes('kind', 'key', sys.argv[1].encode() * 10**6)\n"
        "    if turn == 0: print(flush=True)\n"
    )
    whole = {b"a" * 10**6, b"b" * 10**6}
    writers = [subprocess.Popen([sys.executable, "-c", script, letter], stdout=subprocess.PIPE) for letter in "ab"]
    try:
        for writer in writers:
            writer.stdout.readline()
        assert all(cache.load_bytes("kind", "key") in whole for _ in range(50))
    finally:
        for writer in writers:
            writer.kill()
            writer.communicate()
    assert cache.load_bytes("kind", "key") in whole
