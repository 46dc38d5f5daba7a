import itertools
import json
import re

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import cskspec
from cskspec.draft import author as authoring
from tests.tiny import END_OF_TURN

REPLIES = ["wolf", "spider", "milk", "Cats have legs", "Cats eat wood"]


@pytest.fixture(scope="session")
def author(tiny, tmp_path_factory):
    """A tiny chat model that gives one of REPLIES, whatever it is asked."""
    folder, untaught = tmp_path_factory.mktemp("author"), tiny("llama", chat=True)
    tokenizer = AutoTokenizer.from_pretrained(untaught)
    model = AutoModelForCausalLM.from_pretrained(untaught, max_position_embeddings=2048).requires_grad_(False)
    for block in model.model.layers:  # each token then depends on the one before alone
        block.self_attn.o_proj.weight.zero_()
    texts = [f"\n {reply}{END_OF_TURN}" for reply in REPLIES]
    pairs = torch.tensor([pair for text in texts for pair in itertools.pairwise(tokenizer.encode(text))])
    optimiser = torch.optim.Adam(model.lm_head.requires_grad_().parameters(), 0.05)
    for _ in range(60):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(pairs[:, :1]).logits[:, 0], pairs[:, 1]).backward()
        optimiser.step()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def test_drafts_are_marked_and_then_scored_as_they_stand(command, spec, author, tmp_path):
    spec()
    status, printed = command("probe", "spec.yaml", "--model", author, "-o", "drafts.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "drafts.jsonl").read_text().splitlines()]
    assert status == 0 and f"{len(rows)} model-labelled drafts" in printed
    assert re.search(r"affected_object +0 kept; dropped \d+ unfit", printed)
    assert all((row["provenance"], row["model"]) == ("model-labelled", str(author)) for row in rows)
    found = {row["statement"]: (row["kind"], row.get("label"), row["source"]) for row in rows}
    assert found["wolves eat wood"] == ("unaffected_subject", None, "cats eat wood")
    assert found["Cats have legs"] == ("affected_reasoning", True, "cats eat wood")
    assert "Cats eat wood" not in found and len(found) == len(rows)

    report = cskspec.compile(spec(test=[{"file": "drafts.jsonl"}]), tmp_path / "out")
    assert {row["kind"] for row in rows} <= report.metrics.keys()


def test_the_seed_decides_the_file(spec, author, tmp_path):
    def drafted(name, seed):
        tallies = cskspec.draft_probes(spec(model="not-needed"), author, tmp_path / name, count=1, seed=seed)
        return tallies, (tmp_path / name).read_bytes()

    assert drafted("a.csv", 0) == drafted("b.csv", 0) != drafted("c.csv", 1)


def test_a_file_is_never_replaced_even_if_it_appears_meanwhile(command, spec, author, tmp_path, monkeypatch):
    replies = authoring.replies

    def meanwhile(*arguments):
        (tmp_path / "probes.csv").write_text("my review")
        return replies(*arguments)

    monkeypatch.setattr(authoring, "replies", meanwhile)
    for model in (author, "refused-before-this-is-looked-for"):
        status, printed = command("probe", spec(), "--model", model, "--count", 1)
        assert status == 2 and "output-exists" in printed and (tmp_path / "probes.csv").read_text() == "my review"


def test_what_cannot_be_done_is_said_and_leaves_no_file(command, spec, tiny, author, tmp_path):
    def refusal(*arguments, **sections):
        status, printed = command("probe", spec(**sections), "--count", 1, *arguments)
        assert [file.name for file in tmp_path.iterdir()] == ["spec.yaml"]
        return f"{status} {printed}"

    assert "2 not-an-instruction-model" in (printed := refusal("--model", tiny("gpt2"))) and "chat template" in printed
    assert "no request fits" in refusal("--model", tiny("llama", chat=True))
    assert "nothing-drafted" in refusal("--model", author, fix=[{"prompt": "2 + 2 =", "answer": "4"}], edit=None)
    assert "1 unknown-format" in refusal("--model", author, "-o", "drafts.txt")
    assert "1 bad-option" in refusal("--model", author, "--count", 0)
