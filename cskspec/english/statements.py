"""Other ways to put a statement: its articles, number, tense, modal and voice."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from cskspec.english.forms import (
    VerbForm,
    conjugate,
    indefinite_article,
    is_countable,
    is_name,
    is_plural,
    lemma,
    plural,
    verb_forms,
)
from cskspec.english.substitution import Wording, capitalise
from cskspec.english.wordnet import senses
from cskspec.english.words import (
    ARTICLES,
    BE,
    DETERMINERS,
    DO,
    MODALS,
    PREPOSITIONS,
    PRONOUNS,
    split,
    weight_as,
    word_set,
)
from cskspec.spec.entry import Role, Span

Style = Literal["written", "generic", "indefinite", "definite"]  # as typed, "dogs", "a dog", "the dog"

_STYLES: tuple[Style, ...] = ("generic", "indefinite", "definite", "written")
_CONTRACTED = {"can't": "can", "cannot": "can", "won't": "will"}
_PLURAL_PRONOUNS = word_set("i you we they")
_BOUND = word_set("its their his her itself themselves himself herself it they them")  # these follow the subject
_NUMBERS = word_set("one two three four five six seven eight nine ten eleven twelve twenty dozen hundred thousand")
_STATES = word_set("be have own lack need want mean resemble cost weigh contain involve require like love hate know")


@dataclass(frozen=True)
class Phrase:
    determiner: str
    noun: str
    is_plural: bool
    is_free: bool  # whether its article and number can change without changing the claim

    def styled(self, style: Style) -> "Phrase":
        if style == "written" or not self.is_free:
            return self
        noun = lemma(self.noun, "subject")
        noun = "person" if noun == "people" else noun
        was_counted = self.determiner in {"a", "an"} or plural(noun) == self.noun != noun
        if not was_counted and not is_countable(noun):
            # It may be one of a kind, and need its article: "the sun".
            return replace(self, determiner="the") if style == "definite" else self
        if style == "generic":
            return Phrase("", plural(noun), True, True)
        return Phrase("the" if style == "definite" else indefinite_article(noun), noun, False, True)


@dataclass(frozen=True)
class Statement:
    subject: Phrase
    verb: str  # a lemma, with any particle that its role includes
    object: Phrase | None
    tense: str  # "present", "past" or a modal verb
    negation: str  # "", "not" or "never"
    is_passive: bool
    preposition: str
    tail: str  # whatever follows the last role


def reword_statement(text: str, roles: Mapping[Role, Span]) -> Iterator[Wording]:
    """Variants of a plain clause, the first few differing most from each other; none if it is not one."""
    statement = _read(text, roles)
    if statement is None:
        return
    predicates = [replace(voice, tense=tense) for tense in _tenses(statement) for voice in _voices(statement)]
    for offset in range(len(_STYLES)):
        for at, predicate in enumerate(predicates):
            style = _STYLES[(at + offset) % len(_STYLES)]
            wording, spans = _write(_styled(predicate, style))
            yield capitalise(wording) if text[0].isupper() else wording, spans


def reword_subject(text: str, roles: Mapping[Role, Span]) -> Iterator[Wording]:
    """An unfinished clause with its subject in each style, and all after its verb as it was."""
    statement = _read(text, {role: span for role, span in roles.items() if role != "object"})
    # What follows "is" agrees with the subject, and so might the answer.
    if statement is None or statement.verb == "be" or statement.is_passive:
        return
    other = roles.get("object")
    if other and other.start < roles["verb"].end:
        return
    for style in _STYLES:
        wording, spans = _write(replace(statement, subject=statement.subject.styled(style)))
        if other:
            shift = len(wording) - len(text)
            spans["object"] = Span(other.start + shift, other.end + shift)
        yield capitalise(wording) if text[0].isupper() else wording, spans


def _styled(statement: Statement, style: Style) -> Statement:
    other = statement.object
    # A whale is a fish, not "the fish", and a spider has legs, not "a leg".
    if other and statement.verb not in _STATES:
        other = other.styled(style)
    elif other and (statement.verb == "be" or not other.is_plural):
        other = other.styled("indefinite" if style == "definite" else style)
    return replace(statement, subject=statement.subject.styled(style), object=other)


def _tenses(statement: Statement) -> list[str]:
    # What an individual is or did is bound to its time, and "can have" says less than "has".
    phrases = [phrase for phrase in (statement.subject, statement.object) if phrase]
    is_general = statement.subject.is_free and not any(is_name(phrase.noun) for phrase in phrases)
    if not is_general or statement.verb in _STATES or statement.tense not in {"present", "past", "can"}:
        return [statement.tense]
    return ["present", "can", "past"] if statement.negation != "never" else [statement.tense]


def _voices(statement: Statement) -> list[Statement]:
    subject, other = statement.subject, statement.object
    # Quantifiers change their scope when they change places.
    if other is None or not all(phrase.is_free or is_name(phrase.noun) for phrase in (subject, other)):
        return [statement]
    if statement.verb in _STATES or any(word.key[0].isalnum() for word in split(statement.tail)):
        return [statement]
    if statement.preposition != ("by" if statement.is_passive else ""):
        return [statement]
    if not any(sense.synset.transitive for sense in senses(statement.verb, "verb")):
        return [statement]
    is_passive = not statement.is_passive
    turned = replace(statement, subject=other, object=subject, is_passive=is_passive, preposition="by" * is_passive)
    return [statement, turned]


def _read(text: str, roles: Mapping[Role, Span]) -> Statement | None:
    """The statement's parts, if every word between its roles is accounted for."""
    subject, verb, other = roles.get("subject"), roles.get("verb"), roles.get("object")
    if not subject or not verb or subject.end > verb.start or (other and verb.end > other.start):
        return None
    lead = _keys(text[: subject.start])
    link = _keys(text[verb.end : other.start]) if other else []
    written = text[slice(*verb)].lower().replace("\u2019", "'")
    head = written.partition(" ")[0]
    helpers = _spelt_out(_keys(text[subject.end : verb.start]))
    if head in BE:
        written, *negation = _spelt_out(written.split())
        head, helpers = written, helpers + negation + [key for key in link if key in {"not", "never"}]
        link = [key for key in link if key not in {"not", "never"}]
    negations = [key for key in helpers if key in {"not", "never"}]
    helpers = [key for key in helpers if key not in negations]
    if not weight_as(head, "verb") or head in MODALS or len(negations) > 1:
        return None
    tense = _tense(helpers, head)
    prepositions = [key for key in link if key in PREPOSITIONS]
    determiners = link[len(prepositions) :]
    if tense is None or not DETERMINERS.issuperset(lead + determiners) or text[slice(*subject)] == "I":
        return None
    tail = text[(other or verb).end :]
    is_bound = not _BOUND.isdisjoint(_keys(text[verb.end :]))
    first = _phrase(lead, text[slice(*subject)], is_fixed=is_bound, opens=not lead)
    second = None
    if other:
        noun = text[slice(*other)]
        is_quality = head in BE and weight_as(_keys(noun)[-1], "adj") > 0 and not determiners and not is_plural(noun)
        is_fixed = is_quality or "to" in prepositions or "of" in _keys(tail)[:1]
        second = _phrase(determiners, noun, is_fixed=is_fixed, opens=False)
    if head in BE and second and not prepositions and not (first.is_free and (second.is_free or is_quality)):
        # The two sides of "is" agree in number, so neither changes alone.
        first, second = replace(first, is_free=False), replace(second, is_free=False)
    is_passive = not BE.isdisjoint(helpers)
    action = lemma(written, "verb")
    return Statement(first, action, second, tense, "".join(negations), is_passive, " ".join(prepositions), tail)


def _tense(helpers: list[str], verb: str) -> str | None:
    """None for a verb group that we cannot write again, such as "has been eating"."""
    forms = verb_forms(verb)
    match helpers:
        case []:
            return {"VB": "present", "VBZ": "present", "VBD": "past"}.get(forms[0])
        case [modal] if modal in MODALS:
            return modal
        case [modal, "be"] if modal in MODALS and "VBN" in forms:
            return modal
        case [helper] if helper in DO or (helper in BE and "VBN" in forms):
            return "past" if helper in {"did", "was", "were"} else "present"
    return None


def _phrase(determiners: list[str], noun: str, *, is_fixed: bool, opens: bool) -> Phrase:
    keys = _keys(noun)
    if opens and not is_name(noun):
        noun = noun[0].lower() + noun[1:]
    is_plain = noun.islower() and all(word.is_content and not word.key[0].isdigit() for word in split(noun))
    is_free = is_plain and ARTICLES.issuperset(determiners) and _NUMBERS.isdisjoint(keys) and not is_fixed
    many = keys[-1] in _PLURAL_PRONOUNS if keys[-1] in PRONOUNS else is_plural(noun) and not is_name(noun)
    many = many or (determiners == ["the"] and is_name(noun) and noun.endswith("s"))  # "the Alps"
    return Phrase(" ".join(determiners), noun, many or "and" in keys, is_free and weight_as(keys[-1], "noun") > 0)


def _write(statement: Statement) -> Wording:
    helpers, verb, after = _verb_group(statement)
    other = statement.object
    pieces: list[tuple[str, Role | None]] = [
        (statement.subject.determiner, None),
        (statement.subject.noun, "subject"),
        (helpers, None),
        (verb, "verb"),
        (after, None),
        (statement.preposition, None),
        (other.determiner if other else "", None),
        (other.noun if other else "", "object"),
    ]
    text, spans = "", {}
    for piece, role in pieces:
        if piece:
            text += f" {piece}" if text else piece
            if role:
                spans[role] = Span(len(text) - len(piece), len(text))
    return text + statement.tail, spans


def _verb_group(statement: Statement) -> tuple[str, str, str]:
    """The words before the main verb, the verb, and the words after it."""
    verb, tense, negation, many = statement.verb, statement.tense, statement.negation, statement.subject.is_plural
    participle = conjugate(verb, "VBN")
    if tense in MODALS:
        modal = f"{tense} {negation}".strip().replace("can not", "cannot")
        return (f"{modal} be", participle, "") if statement.is_passive else (modal, verb, "")
    be = (("is", "are"), ("was", "were"))[tense == "past"][many]
    if statement.is_passive:
        return f"{be} {negation}".strip(), participle, ""
    if verb == "be":
        return "", be, negation
    form: VerbForm = "VBD" if tense == "past" else "VB" if many else "VBZ"
    if negation == "not":
        return f"{conjugate('do', form)} not", verb, ""
    return negation, conjugate(verb, form), ""


def _keys(text: str) -> list[str]:
    return [word.key for word in split(text)]


def _spelt_out(keys: list[str]) -> list[str]:
    """With each negative contraction as its two words."""
    spelt = []
    for key in keys:
        verb = _CONTRACTED.get(key, key.removesuffix("n't"))
        spelt += [key] if verb == key else [verb, "not"]
    return spelt
