import pytest

from cskspec.english import content_words, find_roles


def roles_of(text, kind):
    return tuple(text[start:end] for start, end in find_roles(text, kind).values())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Goat chew rope", ("Goat", "chew", "rope")),
        ("Nails are bent by a hammer.", ("Nails", "bent", "hammer")),
        ("a sponge can\u2019t cut the glass", ("sponge", "cut", "glass")),
        ("garden hoses spray water", ("garden hoses", "spray", "water")),
        ("A can holds soup", ("can", "holds", "soup")),
        ("Snakes have no legs", ("Snakes", "have", "legs")),
        ("Foxes have pointed ears", ("Foxes", "have", "pointed ears")),
        ("Animals that eat meat have teeth", ("Animals", "have", "teeth")),
        ("At night, owls hunt mice", ("owls", "hunt", "mice")),
        ("Birds fly", ("Birds", "fly")),
    ],
)
def test_a_statement_has_subject_verb_and_object(text, expected):
    assert roles_of(text, "statement") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A spider walks on", ("spider", "walks")),
        ("Bees make honey from", ("Bees", "make", "honey")),
        ("The birthplace of Ludwig van Beethoven is", ("Ludwig van Beethoven",)),
        ("John F. Kennedy's profession was", ("John F. Kennedy",)),
        ("The colour of grass is", ("grass",)),
        ("Where is milk kept?", ("milk", "kept")),
        ("What do cows drink?", ("cows", "drink")),
        ("Name the capital of France", ("France",)),
    ],
)
def test_a_prompts_subject_is_what_it_is_about(text, expected):
    assert roles_of(text, "completion") == expected


@pytest.mark.parametrize("kind", ["statement", "completion", "question"])
@pytest.mark.parametrize(
    "text", ["", "?!", "猫は魚を食べる", "Кошки едят рыбу", "Der Hund frisst Fleisch", "Le chat mange du pain"]
)
def test_other_languages_have_no_roles(text, kind):
    assert find_roles(text, kind) == {}
    assert content_words(text) == []


def test_content_words_leave_out_grammar_and_punctuation():
    text = "If it rains, the streets are wet."
    assert [text[start:end] for start, end in content_words(text)] == ["rains", "streets", "wet"]
