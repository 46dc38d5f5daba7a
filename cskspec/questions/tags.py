"""Parts of speech. TextBlob's lexicon gives a word's commonest, and the word before it settles noun against verb."""

from collections.abc import Sequence

from cskspec.english.words import ARTICLES, DO, MODALS, Word, weight_as, word_set

_PENN = {
    "NOUN": "NN NNS",
    "PROPN": "NNP NNPS",
    "VERB": "VB VBD VBG VBN VBP VBZ",
    "AUX": "MD",
    "ADJ": "JJ JJR JJS",
    "ADV": "RB RBR RBS WRB",
    "PRON": "PRP PRP$ WP WP$ EX",
    "DET": "DT PDT WDT",
    "ADP": "IN RP TO",
    "NUM": "CD",
    "CONJ": "CC",
}
TAGS = tuple(_PENN)
_FROM_PENN = {penn: tag for tag, listed in _PENN.items() for penn in listed.split()}

_BEFORE_NOUNS = ARTICLES | word_set("my your his its our their every many several another")
_BEFORE_VERBS = word_set("i you he she we they who don't doesn't didn't")
_AUXILIARIES = MODALS | DO | word_set("am is are was were be been isn't aren't wasn't weren't")


def tag(words: Sequence[Word]) -> list[str]:
    """One of `TAGS` for each word, or "" for punctuation and the like."""
    from textblob.en import parser  # type: ignore[import-untyped]  # it loads NLTK, which takes a second

    # A capital that opens a sentence marks no name.
    spelt = [word.key if not at or words[at - 1].key in ".?!" else word.text for at, word in enumerate(words)]
    tags: list[str] = []
    before = ""
    for word, (_, penn) in zip(words, parser.find_tags(spelt), strict=True):
        usual = _FROM_PENN.get(penn.partition("|")[0].partition("-")[0], "") if word.key[0].isalnum() else ""
        if usual == "NOUN" and word.text.istitle() and not weight_as(word.key, "noun"):
            usual = "PROPN"
        tags.append(_in_context(word.key, usual, before))
        before = word.key
    return tags


def _in_context(word: str, usual: str, before: str) -> str:
    if word in _AUXILIARIES:
        return "NOUN" if word in ("can", "will") and before in ARTICLES else "AUX"
    if usual == "VERB" and before in _BEFORE_NOUNS and weight_as(word, "noun"):
        return "NOUN"
    if usual == "NOUN" and weight_as(word, "verb"):
        likelier = weight_as(word, "verb") > weight_as(word, "noun") and not word.endswith("s")
        if before in _BEFORE_VERBS or (likelier and before in (*MODALS, "to")):
            return "VERB"
    return usual
