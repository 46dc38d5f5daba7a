import random
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest

from cskspec.errors import SpecError
from cskspec.knowledge import Triple, find_mentions, find_phrase, find_routes, open_knowledge, term

FACTS = """\
milk,RelatedTo,fridge,9
milk,AtLocation,the fridge,1
Milk,AtLocation,fridges,2
fridge,AtLocation,kitchen,1
milk,RelatedTo,something,9
something,AtLocation,garage,9
milk,IsA,thing,1
thing,AtLocation,kitchen,1
ice cream,IsA,thing,1
ice cream van,IsA,thing,1
ice,IsA,thing,1
cream,IsA,thing,1
PersonX bakes a cake,xWant,to eat,1
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("CSKSPEC_CACHE", str(tmp_path / "cache"))
    (tmp_path / "facts.csv").write_text(FACTS)
    return tmp_path / "facts.csv"


@pytest.fixture
def knowledge(source):
    with open_knowledge(source) as opened:
        yield opened


def indexes(source):
    return list((source.parent / "cache/knowledge").iterdir())


def routes(knowledge, start, end, limit=5):
    return find_routes(knowledge, [knowledge.concept(start)], [knowledge.concept(end)], limit)


@pytest.mark.parametrize(
    ("phrase", "key"),
    [("Watching the movies", "watch movie"), ("your dog\u2019s bowls", "dog bowl"), ("building", "building")],
)
def test_terms(phrase, key):
    assert term(phrase) == key


def test_spellings_merge_and_a_vague_relation_comes_last(knowledge):
    assert knowledge.between(knowledge.concept("Fridges"), knowledge.concept("milk")) == [
        Triple("milk", "AtLocation", "fridge", 2),
        Triple("milk", "RelatedTo", "fridge", 9),
    ]
    assert knowledge.relations["AtLocation"] == 4


def test_the_longest_mention_wins_and_none_crosses_punctuation(knowledge):
    text = "Ice creams, ice, cream or something from ice cream vans after baking a cake"
    assert [(concept, text[slice(*span)]) for concept, span in find_mentions(text, knowledge)] == [
        ("ice cream", "Ice creams"),
        ("ice", "ice"),
        ("cream", "cream"),
        ("ice cream van", "ice cream vans"),
        ("personx bakes a cake", "baking a cake"),
    ]


def test_with_no_knowledge_the_content_words_are_the_concepts():
    assert [each.concept for each in find_mentions("Where do the mice hide?", None)] == ["mouse", "hide"]


def test_a_phrase_is_found_as_whole_words_in_any_inflection():
    assert find_phrase("The cattle watched a movie", "watching movies") == (11, 26)
    assert find_phrase("The cattle watched a movie", "cat") is None


def test_a_route_through_a_hub_comes_last(knowledge):
    assert [[step.tail for step in route.steps] for route in routes(knowledge, "milk", "kitchen")] == [
        ["fridge", "kitchen"],
        ["thing", "kitchen"],
    ]


def test_no_route_goes_through_a_stop_word_or_back_to_its_start(knowledge):
    assert routes(knowledge, "milk", "garage") == routes(knowledge, "milk", "milk") == []


def test_threads_find_the_routes_that_a_plain_search_does(source):
    chance, names = random.Random(0), [f"n{number}" for number in range(20)]
    edges = [(*chance.sample(names, 2), chance.choice(["IsA", "HasA"])) for _ in range(70)]
    source.write_text("".join(f"{head},{relation},{tail}\n" for head, tail, relation in edges))
    near = {name: {end for edge in edges if name in edge[:2] for end in edge[:2]} - {name} for name in names}

    def check(pair):
        start, end = pair
        found = routes(knowledge, start, end, limit=99)
        assert all((step.head, step.tail, step.relation) in edges for route in found for step in route.steps)
        assert all(start in route.steps[0] and end in route.steps[-1] for route in found)
        assert [len(route.steps) for route in found] == [1] * (end in near[start]) + [2] * len(near[start] & near[end])

    with open_knowledge(source) as knowledge, ThreadPoolExecutor(4) as pool:
        list(pool.map(check, permutations(names, 2)))


def test_the_index_follows_the_content_and_not_the_name(source):
    open_knowledge(source).close()
    [index] = indexes(source)
    built = index.stat().st_ino
    moved = source.rename(source.with_name("moved.csv"))
    open_knowledge(moved).close()
    assert [each.stat().st_ino for each in indexes(source)] == [built]
    moved.write_text("owl,IsA,bird\n")
    with open_knowledge(moved) as knowledge:
        assert knowledge.relations == {"IsA": 1}


@pytest.mark.parametrize("kept", [0, 100, 5000])
def test_an_index_that_was_cut_short_is_built_again(source, kept):
    open_knowledge(source).close()
    [index] = indexes(source)
    index.write_bytes(index.read_bytes()[:kept])
    with open_knowledge(source) as knowledge:
        assert knowledge.concept("milk").name == "milk"


@pytest.mark.parametrize(("content", "code"), [(FACTS + "half,IsA\n", "bad-row"), ("", "no-triples")])
def test_a_failed_build_leaves_nothing(source, content, code):
    source.write_text(content)
    with pytest.raises(SpecError, match=code):
        open_knowledge(source)
    assert indexes(source) == []
