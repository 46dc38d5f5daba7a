"""What the drafting model is asked. A small model follows examples better than orders, so each lesson has several."""

from typing import NamedTuple

from cskspec.spec.entry import Turn


class Lesson(NamedTuple):
    question: str  # with a `{}` for each part of an example but the last, which is the reply
    examples: tuple[tuple[str, ...], ...]
    length: int  # the most tokens in a reply
    temperature: float

    @property
    def turns(self) -> tuple[Turn, ...]:
        """There is no system turn, which some chat templates refuse."""
        pairs = ((self.question.format(*parts), reply) for *parts, reply in self.examples)
        return tuple(turn for asked, reply in pairs for turn in (Turn("user", asked), Turn("assistant", reply)))


UNRELATED_NOUN = Lesson(
    'Fill the gap in "{}" with a noun that has nothing to do with "{}".',
    (
        ("___ carry pollen", "bees", "trucks"),
        ("Knives cut ___", "bread", "rope"),
        ("___ scratches glass", "diamond", "cotton"),
        ("Teachers read ___", "essays", "maps"),
        ("___ lifts a piano", "crane", "toddler"),
        ("A goat climbs a ___", "hill", "ladder"),
    ),
    length=5,
    temperature=0.9,
)
OTHER_NAME = Lesson(
    'Fill the gap in "{}" with a name other than "{}".',
    (
        ("The capital of ___ is", "Peru", "Norway"),
        ("___ wrote symphonies", "Haydn", "Gustav Mahler"),
        ("Who founded ___?", "Toyota", "Siemens"),
        ("The Nile flows through ___", "Sudan", "Portugal"),
        ("___ was born in", "Marie Curie", "Charles Darwin"),
    ),
    length=8,
    temperature=0.8,
)
# Asked for one synonym, or shown the sentence, a small model mostly gives a word of the question back.
SIMILAR_NOUNS = Lesson(
    'List three synonyms of the noun "{}".',
    (
        ("child", "kid, youngster, minor"),
        ("sofa", "couch, settee, divan"),
        ("stone", "rock, pebble, boulder"),
        ("ship", "vessel, boat, liner"),
        ("trash", "garbage, rubbish, waste"),
    ),
    length=16,
    temperature=0.7,
)
SIMILAR_VERBS = Lesson(
    'List three synonyms of the verb "to {}".',
    (
        ("break", "shatter, smash, fracture"),
        ("fix", "repair, mend, restore"),
        ("throw", "toss, hurl, fling"),
        ("collect", "gather, pick up, amass"),
        ("shut", "close, seal, slam"),
    ),
    length=16,
    temperature=0.7,
)
REWORDED_SENTENCE = Lesson(
    "Say this in other words: {}",
    (
        ("Stones break windows.", "Windows get broken by stones."),
        ("A pillow cuts steel.", "A pillow is able to slice through steel."),
        ("Bees make honey.", "Honey is produced by bees."),
        ("Snails do not outrun horses.", "Snails are not faster than horses."),
        ("Candles freeze soup.", "Soup can be frozen with candles."),
        ("A key opens a lock.", "You can open a lock with a key."),
    ),
    length=20,
    temperature=0.7,
)
REWORDED_OPENING = Lesson(
    'Say this in other words, and end with "{}": {}',
    (
        ("Lima", "The capital of Peru is Lima.", "Peru has its seat of government in Lima."),
        ("honey", "Bees make honey.", "The food that bees produce is honey."),
        ("four strings", "A violin has four strings.", "Every violin is fitted with four strings."),
        ("Warsaw", "Marie Curie was born in Warsaw.", "The birthplace of Marie Curie is Warsaw."),
        ("bamboo", "Pandas feed on bamboo.", "The diet of a panda consists of bamboo."),
    ),
    length=24,
    temperature=0.7,
)
REWORDED_QUESTION = Lesson(
    "Ask this in other words: {}",
    (
        ("What do bees make?", "What is produced by bees?"),
        ("Where was Marie Curie born?", "What is the birthplace of Marie Curie?"),
        ("How many strings does a violin have?", "What is the number of strings on a violin?"),
        ("Who painted this wall?", "By whom was this wall painted?"),
        ("Where do pandas live?", "In what place are pandas found?"),
    ),
    length=24,
    temperature=0.7,
)
# Asked why, it says the claim again. Asked for a property of one thing in the claim, it gives a step of the reasoning.
PROPERTY = Lesson(
    'The claim "{}" is {}. What property of {} explains this?',
    (
        ("A pillow cuts steel", "false", "a pillow", "A pillow is soft."),
        ("Stones break windows", "true", "windows", "Windows are made of brittle glass."),
        ("Candles freeze soup", "false", "candles", "Candles give off heat."),
        ("A magnet attracts a nail", "true", "a nail", "A nail is made of iron."),
        ("Owls catch mice", "true", "owls", "Owls are birds of prey."),
        ("Ants lift trucks", "false", "trucks", "Trucks are very heavy."),
    ),
    length=16,
    temperature=0.5,
)
