import gzip

import numpy as np
import pytest

from cskspec.errors import SpecError
from cskspec.knowledge import read_numberbatch

TERMS = ["ice 2 0 0", "cream 0 2 0", "ice_cream 0 0 2", "of 5 5 5", "## 0 0 -1"]


@pytest.mark.parametrize(("prefix", "name"), [("", "en.txt"), ("/c/en/", "all.txt.gz")])
def test_a_missing_phrase_is_the_mean_of_its_words(tmp_path, prefix, name):
    content = "\n".join(["6 3", *(prefix + line for line in TERMS), "/c/fr/ice 9 9 9"]).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if prefix else content)
    expected = [[0, 0, 1], [0.5**0.5, 0.5**0.5, 0], [0, 0, 0], [0, 0, -1]]
    for _ in ("read", "cached"):
        vectors = read_numberbatch(tmp_path / name, ["Ice creams", "cream of ice", "walrus", "42"])
        np.testing.assert_allclose(vectors, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("content", "fault"),
    [("ice 1 2\n", ":1:1: unknown-format"), ("1 3\nice 1 2\n", ":2:1: bad-row"), ("\n1 1\nice x\n", ":3:1: bad-row")],
)
def test_another_kind_of_file_is_refused(tmp_path, content, fault):
    (tmp_path / "vectors.txt").write_text(content)
    with pytest.raises(SpecError, match=fault):
        read_numberbatch(tmp_path / "vectors.txt", ["ice"])
