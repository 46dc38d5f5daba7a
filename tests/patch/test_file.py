import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from cskspec.errors import RunError, SpecError
from cskspec.patch.file import read_patch, write_patch
from cskspec.patch.header import Provenance, read_header
from cskspec.patch.update import Update

PROVENANCE = Provenance(base="b", digest="d", method="refined", token="verb", layers=[2, 10], passed=True, gates=[])
GENERATOR = torch.Generator().manual_seed(0)
UPDATES = {
    f"h.{layer}.mlp": Update(torch.randn(rank, 8, generator=GENERATOR).T, torch.ones(rank, 6).bfloat16(), True)
    for layer, rank in {10: 5, 2: 1, 3: 0}.items()
}
WEIGHTS = {name: torch.randn(8, 6, generator=GENERATOR) for name in UPDATES}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("patch") / "patch.safetensors"
    write_patch(path, UPDATES, WEIGHTS, PROVENANCE)
    return path


def test_updates_read_back_give_the_same_bits(path):
    patch = read_patch(path)
    assert [(module.name, module.rank) for module in patch.header.modules] == [
        ("h.2.mlp", 1),
        ("h.3.mlp", 0),
        ("h.10.mlp", 5),
    ]
    for name, update in UPDATES.items():
        assert torch.equal(patch.updates[name].added_to(WEIGHTS[name]), update.added_to(WEIGHTS[name]))
        assert patch.updates[name].transposed


def test_the_smaller_form_is_stored(path):
    assert set(load_file(path)) == {"h.2.mlp.left", "h.2.mlp.right", "h.3.mlp.left", "h.3.mlp.right", "h.10.mlp.dense"}


def test_the_same_input_gives_the_same_bytes(path, tmp_path):
    header = write_patch(tmp_path / "again", dict(reversed(UPDATES.items())), WEIGHTS, PROVENANCE)
    assert (tmp_path / "again").read_bytes() == path.read_bytes()
    assert header == read_header(path)


def test_the_header_carries_the_gates(gpt2, make_patch):
    header = read_header(make_patch(gpt2, passed=False))
    assert (header.version, header.passed, header.layers, header.rank) == (1, False, (1, 2), 5)
    assert [(gate.name, gate.value, gate.limit, gate.passed) for gate in header.gates] == [("kept", 0, 1, False)]


def test_an_update_with_nan_writes_nothing(tmp_path):
    updates = {"h.2.mlp": Update.from_dense(torch.full((8, 6), torch.nan), False)}
    with pytest.raises(SpecError, match=r"h\.2\.mlp\.weight"):
        write_patch(tmp_path / "patch", updates, WEIGHTS, PROVENANCE)
    assert not any(tmp_path.iterdir())


def test_every_flipped_byte_and_every_cut_is_refused(path, tmp_path):
    whole, damaged = path.read_bytes(), tmp_path / "damaged"
    for index, byte in enumerate(whole):
        for content in (whole[:index], whole[:index] + bytes([byte ^ 1]) + whole[index + 1 :]):
            damaged.write_bytes(content)
            with pytest.raises(SpecError):
                read_header(damaged)


JSON = st.sampled_from(["{}", "[]", "3", "null", '{"a": 1}', '{"__metadata__": {"cskspec": "[]"}}', "[" * 10**5])


@given(header=JSON.map(str.encode) | st.binary(), rest=st.binary(max_size=8))
def test_any_other_file_is_refused(path, header, rest):
    other = path.with_name("other")
    other.write_bytes(len(header).to_bytes(8, "little") + header + rest)
    with pytest.raises(SpecError):
        read_patch(other)


def test_each_kind_of_wrong_file_has_its_own_error(path, gpt2, tmp_path):
    with pytest.raises(SpecError, match="not-a-patch"):
        read_header(gpt2 / "model.safetensors")
    with pytest.raises(RunError, match="patch-unreadable"):
        read_header(tmp_path / "absent")
    with safe_open(path, "pt") as file:
        metadata = file.metadata()["cskspec"]
    for old, new, code in [('"version":1', '"version":2', "patch-version"), ("true", "false", "patch-damaged")]:
        save_file(load_file(path), tmp_path / "edited", {"cskspec": metadata.replace(old, new)})
        with pytest.raises(SpecError, match=code):
            read_header(tmp_path / "edited")
