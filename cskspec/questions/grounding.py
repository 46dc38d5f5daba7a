"""A question tied to a knowledge base: its concepts, the routes to its choices, and its key relation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from cskspec.english import find_roles
from cskspec.english.usage import frequency
from cskspec.english.words import weight_as
from cskspec.knowledge import Concept, Knowledge, Mention, Route, find_mentions, find_routes, term
from cskspec.knowledge.routes import closeness
from cskspec.questions.question import Question
from cskspec.spec.entry import Span

_MOST_CONCEPTS = 50  # of one text that routes are sought from, since their pairs would otherwise grow as its square


@dataclass(frozen=True, slots=True)
class Grounding:
    mentions: tuple[Mention, ...]  # the concepts in the text
    concept: str | None  # the question concept; None only for a text of stop words
    span: Span | None  # where it stands in the text, if it does
    inferred: bool  # whether the data gave none
    target: str | None  # the target concept: the right answer, or a statement's object
    relation: str | None = None  # the key relation, if a triple joins the question concept and the target
    routes: tuple[Route, ...] = ()  # to the target, best first
    choice_routes: tuple[tuple[Route, ...], ...] = ()  # to each choice; none for a statement's
    context_routes: tuple[Route, ...] = ()  # from the text's other concepts to the question concept


def ground(question: Question, knowledge: Knowledge | None, limit: int = 3) -> Grounding:
    """With up to `limit` routes to each end. They start at the question concept or at another that the text has."""
    text, is_statement = question.text, question.kind == "statement"
    mentions = find_mentions(text, knowledge)
    roles = dict(question.roles)
    if is_statement and not roles.keys() >= {"subject", "object"}:
        roles = find_roles(text, "statement") | roles
    target = question.answers[0] if not is_statement else text[slice(*roles["object"])] if "object" in roles else None

    concept, span = question.concept, roles.get("subject")
    if concept is None and span:
        concept = text[slice(*span)]
    elif concept is None and (likeliest := _likeliest_concept(question, mentions, knowledge)):
        concept, span = likeliest
    if is_statement:  # whose roles are inflected and capitalised
        concept, target = (phrase and _spelling(phrase, knowledge) for phrase in (concept, target))
    no_routes = ((),) * len(question.choices)
    grounding = Grounding(tuple(mentions), concept, span, not question.concept, target, choice_routes=no_routes)
    return _with_routes(grounding, question, knowledge, limit) if knowledge else grounding


def _with_routes(grounding: Grounding, question: Question, knowledge: Knowledge, limit: int) -> Grounding:
    topic, target = _concepts_of(grounding.concept, knowledge), _concepts_of(grounding.target, knowledge)
    starts = _known([*(each.name for each in topic), *(each.concept for each in grounding.mentions)], knowledge)

    def routes_to(ends: Sequence[Concept]) -> tuple[Route, ...]:
        """The best from the question concept comes first, since it is what the question is about."""
        own = find_routes(knowledge, topic, ends, limit)
        others = own[1:] + find_routes(knowledge, starts[len(topic) :], ends, limit)
        return (*own[:1], *sorted(others, key=lambda route: -route.score))[:limit]

    if question.kind == "question":
        by_choice = tuple(routes_to(_concepts_of(choice, knowledge)) for choice in question.choices)
        routes = by_choice[question.answer]
    else:
        by_choice, routes = grounding.choice_routes, routes_to(target)
    direct = [route for route in find_routes(knowledge, topic, target, 1) if len(route.steps) == 1]
    relation = direct[0].steps[0].relation if direct else None
    context = tuple(find_routes(knowledge, starts, topic, limit))
    return replace(grounding, relation=relation, routes=routes, choice_routes=by_choice, context_routes=context)


def _likeliest_concept(question: Question, mentions: list[Mention], knowledge: Knowledge | None) -> Mention | None:
    """The mention most closely tied to the choices, and to the right one above all; failing that, the rarest noun."""
    mentions = mentions[:_MOST_CONCEPTS]
    if knowledge and mentions and question.kind == "question":
        choices = [_concepts_of(choice, knowledge) for choice in question.choices]
        choices.append(choices[question.answer])

        def tie(mention: Mention) -> float:
            starts = _known([mention.concept], knowledge)
            return sum(max((closeness(one, end) for one in starts for end in ends), default=0) for ends in choices)

        ties = {mention: tie(mention) for mention in mentions}
        if any(ties.values()):
            return max(ties, key=ties.__getitem__)
    return max(mentions or find_mentions(question.text, None), key=_salience, default=None)


def _salience(mention: Mention) -> tuple[bool, int]:
    """Whether its last word is often a noun, and how rare that word is."""
    word = mention.concept.split()[-1]
    return 3 * weight_as(word, "noun") > max(weight_as(word, "verb"), weight_as(word, "adj")), -frequency(word)


def _concepts_of(phrase: str | None, knowledge: Knowledge) -> list[Concept]:
    """The concept that a whole phrase names, or else those that it mentions."""
    if phrase is None:
        return []
    return _known([phrase], knowledge) or _known((each.concept for each in find_mentions(phrase, knowledge)), knowledge)


def _known(names: Iterable[str], knowledge: Knowledge) -> list[Concept]:
    concepts = {concept.id: concept for name in names if (concept := knowledge.concept(name))}
    return list(concepts.values())[:_MOST_CONCEPTS]


def _spelling(phrase: str, knowledge: Knowledge | None) -> str:
    concept = knowledge.concept(phrase) if knowledge else None
    return concept.name if concept else term(phrase) or phrase
