"""Subject, verb and object of an entry that marks none."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from cskspec.english.clause import is_command, noun_phrase, parse, verb_odds
from cskspec.english.forms import is_name, verb_forms
from cskspec.english.words import (
    AUXILIARIES,
    BE,
    PREPOSITIONS,
    PRONOUNS,
    QUESTION_WORDS,
    Word,
    is_english,
    is_known,
    span_of,
    split,
    weight_as,
    word_set,
)
from cskspec.spec.entry import ROLES, Entry, Kind, Role, Span

_INSIDE_NAMES = word_set(
    "of the and for on in at by a to no de la le du del della di da van von der den y & : , . ' 's - ! /"
)


def find_roles(text: str, kind: Kind) -> dict[Role, Span]:
    """The roles that can be found; none in text that is not English.

    A prompt's subject is what it is about, which grammar may put elsewhere: "France" in "The capital of France is".
    """
    words = split(text)
    if not is_english(words):
        return {}
    return _statement_roles(words) if kind == "statement" else _prompt_roles(words)


def with_roles(entry: Entry, token: str) -> Entry:
    """The entry with roles found for it if it marks none.

    A prompt marks at most its subject as a rule, so it also gets the role that `token` names, if that can be found.
    """
    if not entry.roles:
        return replace(entry, roles=find_roles(entry.text, entry.kind))
    if entry.kind == "statement" or token not in ROLES or token in entry.roles:
        return entry
    found = {role: span for role, span in find_roles(entry.text, entry.kind).items() if role == token}
    return replace(entry, roles={**entry.roles, **found})


def content_words(text: str) -> list[Span]:
    """The nouns, verbs, adjectives and names of English text."""
    words = split(text)
    return [span_of([word]) for word in words if word.is_content] if is_english(words) else []


def _statement_roles(words: Sequence[Word]) -> dict[Role, Span]:
    clause = parse(words)
    if clause is None:
        return {}
    found: dict[Role, Sequence[Word]] = {"subject": clause.subject, "verb": [clause.verb], "object": clause.object}
    return {role: span_of(phrase) for role, phrase in found.items() if phrase}


def _prompt_roles(words: Sequence[Word]) -> dict[Role, Span]:
    topic = _topic(words)
    if not topic:
        return {}
    roles: dict[Role, Span] = {"subject": span_of(topic)}
    after = [word for word in words if word.start >= topic[-1].end]
    # The topic stands in as one plain word, so that no part of a title is taken for the verb.
    clause = parse([topic[0]._replace(text="it", key="it"), *after])
    if clause and clause.verb.is_content:
        roles["verb"] = span_of([clause.verb])
        following = after[after.index(clause.verb) + 1 :]
        beyond = [word.key for word in following if clause.object and word.start >= clause.object[-1].end]
        # Only a direct object that is complete: the prompt's last words lead into the answer.
        if beyond not in ([], ["of"]) and following[0].key not in PREPOSITIONS:
            roles["object"] = span_of(clause.object)
    return roles


def _topic(words: Sequence[Word]) -> Sequence[Word]:
    names = _names(words)
    name = max(names, key=len, default=[])
    asks = words[0].key in QUESTION_WORDS | AUXILIARIES or words[-1].key == "?" or is_command(words)
    clause = None if asks else parse(words)
    subject = _owner(clause.subject if clause else noun_phrase(words))
    if names and names[0][0] == words[0] and not is_command(words):
        return max(names[0], subject if clause and subject[:1] == words[:1] else [], key=len)
    if name and (asks or words[0].key in PREPOSITIONS | {"the"}):
        return name
    if asks:
        subject = _owner(_asked_about(words))
    # "The colour of grass is" is about grass.
    rest = [word for word in words if subject and word.start >= subject[-1].end]
    if rest and rest[0].key == "of":
        return noun_phrase([word for word in rest if not clause or word.start < clause.verb.start]) or subject
    return subject


def _owner(phrase: Sequence[Word]) -> Sequence[Word]:
    """A phrase up to its possessive ending: "a cat's tail is" is about the cat."""
    return list(takewhile(lambda word: word.key != "'s", phrase))


def _asked_about(words: Sequence[Word]) -> Sequence[Word]:
    """The noun phrase after a question's first verb: "milk" in "Where is milk kept?"."""
    opening = next((at for at, word in enumerate(words) if word.key in QUESTION_WORDS), 0)
    if opening > 1 and (clause := parse(words)) and clause.subject[0].key not in PRONOUNS:
        return clause.subject
    verbs = [at for at in range(opening, len(words)) if words[at].key in AUXILIARIES]
    verbs = verbs or [at for at in range(opening, len(words)) if verb_odds(words[at].key) > 0]
    if not verbs:
        return []
    rest = words[verbs[0] + 1 :]
    phrase = noun_phrase(rest)
    if phrase and phrase[0].key in PRONOUNS:  # "Where do you keep milk?"
        return noun_phrase(rest[rest.index(phrase[0]) + 2 :])
    # The main verb has run on into the phrase, after "is" as a participle and otherwise in its plain form.
    form = "VBN" if words[verbs[0]].key in BE else "VB"
    inside = [
        at for at, word in enumerate(phrase) if at and weight_as(word.key, "verb") and form in verb_forms(word.key)
    ]
    if words[verbs[0]].key not in AUXILIARIES or not inside:
        return phrase
    return phrase[: max(inside, key=lambda at: verb_odds(phrase[at].key))]


def _names(words: Sequence[Word]) -> list[Sequence[Word]]:
    """Runs of capitalised words and numbers, with the small words that join them."""
    runs: list[list[int]] = []
    for at, word in enumerate(words):
        # A word that is not English carries a name on: "Brugmansia arborea".
        carries_on = bool(runs) and runs[-1][-1] == at - 1 and word.key.isalpha() and not is_known(word.key)
        if not carries_on and not _is_name_part(words, at):
            continue
        between = words[runs[-1][-1] + 1 : at] if runs else []
        joined = len(between) <= 2 and all(small.key in _INSIDE_NAMES for small in between)
        if runs and joined and not (between and word.key in PRONOUNS):
            runs[-1].append(at)
        else:
            runs.append([at])
    return [words[run[0] : run[-1] + 1] for run in runs]


def _is_name_part(words: Sequence[Word], at: int) -> bool:
    word = words[at]
    if word.text.islower() or not word.key[0].isalnum() or word.key == "i":
        return word.key == "i" and at > 0 and words[at - 1].is_content and words[at - 1].text[0].isupper()
    follows_initial = at > 1 and len(words[at - 2].key) == 1
    if at and (words[at - 1].key not in {".", "?", "!"} or follows_initial):
        return True
    before_capital = any(
        following.text[0].isupper() or following.text.isdigit() for following in words[at + 1 : at + 2]
    )
    return word.is_content and (before_capital or is_name(word.text))
