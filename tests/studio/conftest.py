import json
from contextlib import ExitStack
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

import cskspec

MARKUP = "<img src=x onerror=alert(1)> 🐟 <b>fish</b> swim in"
# So few that they are laid out by their principal components, which saves compiling UMAP.
QUESTIONS = [
    ("where is milk kept", "fridge|oven|car", "milk"),
    ("where is bread kept", "table|river|moon", "bread"),
    ("where do cows eat", "grass|ice|road", "cow"),
    ("where do birds fly", "air|soil|oven", "bird"),
    ("where is a car", "road|tree|fridge", "car"),
    ("what do cats drink", "milk|oil|stone", "cat"),
    ("what do dogs chase", "cats|rain|doors", "dog"),
    ("what melts ice", "sun|snow|paper", "ice"),
    ("what burns wood", "fire|water|glass", "wood"),
    ("what has eight legs", "spider|horse|chair", "legs"),
    ("what has two wings", "bird|wolf|mouse", "wings"),
    (MARKUP, "water|<script>alert(2)</script>|wood", "fish"),
]
TRIPLES = [
    ("milk", "AtLocation", "fridge"),
    ("bread", "AtLocation", "table"),
    ("bird", "AtLocation", "air"),
    ("car", "AtLocation", "road"),
    ("fish", "AtLocation", "water"),
    ("cat", "Desires", "milk"),
    ("cow", "Desires", "grass"),
    ("wood", "RelatedTo", "tree"),
    ("tree", "RelatedTo", "fire"),
]


class Client:
    """Calls a studio as its page does."""

    def __init__(self, address):
        self.address, self.port = address, urlsplit(address).port

    def send(self, method, path, body=None, **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, path, body, {"Content-Type": "application/json"} | named)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def __call__(self, name, **query):
        response = self.send("POST", f"/api/{name}", json.dumps(query))
        assert response.status == 200, response.body
        return json.loads(response.body)

    def refusal(self, name, **query):
        response = self.send("POST", f"/api/{name}", json.dumps(query))
        assert response.status == 400, response.body
        return json.loads(response.body)["problems"][0]["code"]


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("questions")
    rows = [
        {"prompt": text, "choices": choices.split("|"), "answer": choices.split("|")[0], "concept": concept}
        for text, choices, concept in QUESTIONS
    ]
    (folder / "questions.json").write_text(json.dumps(rows))
    (folder / "triples.tsv").write_text(
        "".join("\t".join(row) + "\n" for row in [("head", "relation", "tail"), *TRIPLES])
    )
    return {"data": folder / "questions.json", "knowledge": folder / "triples.tsv"}


@pytest.fixture
def start(gpt2, files, tmp_path, monkeypatch):
    """`start(**options)` stops the studio that it last started, and starts one in the test's own folder."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as running:

        def started(**options):
            running.close()
            given = files | {"vectors": gpt2} | options
            return Client(running.enter_context(cskspec.open_studio(gpt2, **given, port=0)))

        yield started


@pytest.fixture(scope="module")
def studio(gpt2, files, tmp_path_factory):
    """For the tests that save nothing."""
    with cskspec.open_studio(gpt2, **files, vectors=gpt2, port=0, folder=tmp_path_factory.mktemp("studio")) as address:
        yield Client(address)
