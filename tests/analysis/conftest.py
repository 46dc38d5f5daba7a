import json

import pytest

import cskspec

QUESTIONS = [
    ("Where is milk kept?", "fridge oven river", "milk"),
    ("Where is bread kept?", "table river moon", "bread"),
    ("What do cows eat?", "grass stone", "cow"),
    ("What do cats drink on a hot wet table in the city?", "milk oil fire", "cat"),
    ("Where do fish swim?", "river road house", "fish"),
    ("What melts ice?", "sun snow wood", "ice"),
    ("What extinguishes a big fire?", "water oil paper", "fire"),
    ("Who chases the mouse?", "cat cow apple", "mouse"),
    ("What has eight legs?", "spider horse bird", None),
    ("Where do birds fly?", "air soil oven", "bird"),
]
TRIPLES = "milk,AtLocation,fridge\nbread,AtLocation,table\nfish,AtLocation,river\ncow,Desires,grass\nice,IsA,water\n"


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("questions")
    rows = [
        {"prompt": text, "choices": choices.split(), "answer": choices.split()[0], "concept": concept}
        for text, choices, concept in QUESTIONS
    ]
    (folder / "questions.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "triples.csv").write_text(TRIPLES)
    return folder


@pytest.fixture(scope="session")
def analyse(files, gpt2):
    """Any model serves as the sentence model, and with so few questions a layout needs no UMAP."""

    def opened(model=gpt2, data=files / "questions.jsonl", **options):
        return cskspec.analyse(model, data, **{"knowledge": files / "triples.csv", "vectors": gpt2} | options)

    return opened


@pytest.fixture(scope="session")
def analysis(analyse):
    with analyse() as opened:
        yield opened


@pytest.fixture
def new_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CSKSPEC_CACHE", str(tmp_path / "cache"))
