"""The real hub client, against a small hub of our own on loopback."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

import pytest
from huggingface_hub import constants
from transformers import AutoModelForCausalLM

import cskspec
from cskspec.errors import RunError
from cskspec.spec import Spec
from cskspec.storage.checkpoint import WEIGHTS_FILE, locate

COMMIT = "0123456789" * 4


class Hub(BaseHTTPRequestHandler):
    """Serves the folder `<name>` as the model `owner/<name>`."""

    def do_GET(self):
        _owner, name, action, revision, *file = self.path.partition("?")[0].removeprefix("/api/models")[1:].split("/")
        repository = self.server.root / name
        if (self.server.root / "down").exists():
            self.reply(b"", 503)
        elif not repository.is_dir():
            self.reply(b"", 404, "RepoNotFound")
        elif revision not in ("main", COMMIT):
            self.reply(b"", 404, "RevisionNotFound")
        elif action == "revision":
            self.reply(json.dumps({"id": f"owner/{name}", "sha": COMMIT}).encode())
        elif action == "tree":
            listing = [
                {"type": "file", "path": path.name, "size": path.stat().st_size, "oid": etag(path.read_bytes())}
                for path in repository.iterdir()
            ]
            self.reply(json.dumps(listing).encode())
        elif name == "gated":
            self.reply(b"", 403, "GatedRepo")
        else:
            self.reply(repository.joinpath(*file).read_bytes())

    do_HEAD = do_GET

    def log_message(self, *_):
        """Keeps stderr for what the client prints."""

    def reply(self, body, status=200, error=""):
        self.send_response(status)
        headers = {"Content-Length": len(body), "ETag": etag(body), "X-Repo-Commit": COMMIT, "X-Error-Code": error}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)


def etag(content):
    return hashlib.sha1(content).hexdigest()


@pytest.fixture
def hub(gpt2, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root = tmp_path / "hub"
        for name in ("model", "gated", "pickled"):
            shutil.copytree(gpt2, server.root / name)
        (server.root / "pickled" / WEIGHTS_FILE).rename(server.root / "pickled" / "pytorch_model.bin")
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "downloads"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server.root
        server.shutdown()


@pytest.mark.parametrize("sharded", [False, True])
def test_only_what_is_needed_is_downloaded_and_then_works_offline(hub, gpt2, monkeypatch, sharded):
    repository = hub / "model"
    if sharded:
        (repository / WEIGHTS_FILE).unlink()
        AutoModelForCausalLM.from_pretrained(gpt2).save_pretrained(repository, max_shard_size="300KB")
    needed = {file.name for file in repository.iterdir()}
    for name in ("pytorch_model.bin", "consolidated.safetensors", "modeling.py"):
        (repository / name).write_text(name)

    checkpoint = locate("owner/model")
    assert {file.name for file in checkpoint.folder.iterdir()} == {file.name for file in checkpoint.files} == needed
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert locate("owner/model").fingerprint == locate("owner/model", COMMIT).fingerprint
    assert checkpoint.fingerprint == locate(str(gpt2)).fingerprint


def test_an_offline_cache_may_lack_only_what_changes_no_answer(hub, monkeypatch):
    for name in ("vocab.json", "chat_template.jinja"):
        (hub / "model" / name).write_text("{}")
    folder = locate("owner/model").folder
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    (folder / "vocab.json").unlink()
    assert locate("owner/model").folder == folder
    (folder / "chat_template.jinja").unlink()
    with pytest.raises(RunError, match="holds only part"):
        locate("owner/model")


def test_a_hub_that_is_down_leaves_the_cache_to_answer(hub):
    folder = locate("owner/model").folder
    (hub / "down").touch()
    assert locate("owner/model").folder == folder
    with pytest.raises(RunError, match="model-unreachable"):
        locate("owner/gated")


@pytest.mark.parametrize(
    ("name", "revision", "offline", "code"),
    [
        ("owner/absent", None, False, "model-not-found"),
        ("models/not/here", None, False, "model-not-found"),
        ("owner/gated", None, False, "model-gated"),
        ("owner/pickled", None, False, "no-safetensors"),
        ("owner/model", "v2", False, "revision-not-found"),
        ("owner/model", None, True, "model-unreachable"),
    ],
)
def test_hub_failures_are_clear_errors(hub, monkeypatch, name, revision, offline, code):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    with pytest.raises(RunError, match=code):
        locate(name, revision)


def test_an_unknown_family_is_refused_before_its_weights_are_fetched(hub, tmp_path):
    (hub / "model/config.json").write_text('{"model_type": "mamba"}')
    with pytest.raises(RunError, match="unknown-family"):
        cskspec.compile(Spec(model="owner/model", fix=[{"prompt": "a", "answer": "b"}]), tmp_path / "out")
    assert list(tmp_path.glob("downloads/**/config.json")) and not list(tmp_path.glob(f"downloads/**/{WEIGHTS_FILE}"))


def test_a_model_that_is_already_here_draws_no_progress_bar(hub, monkeypatch, capsys):
    bars = import_module("huggingface_hub.utils.tqdm")  # which reads the user's settings when it is imported
    monkeypatch.setattr(bars, "HF_HUB_DISABLE_PROGRESS_BARS", None)
    monkeypatch.setattr(bars, "progress_bar_states", {})
    monkeypatch.setenv("TQDM_POSITION", "-1")  # the hub then draws its bars without a terminal
    locate("owner/model")
    assert capsys.readouterr().err
    locate("owner/model")
    assert not capsys.readouterr().err
