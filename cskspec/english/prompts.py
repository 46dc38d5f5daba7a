"""Other ways to put a completion prompt or a question, after which the same answer still follows."""

import re
from collections.abc import Iterator, Mapping

from cskspec.english.clause import is_command, parse
from cskspec.english.forms import is_countable, is_name, is_plural
from cskspec.english.statements import reword_subject
from cskspec.english.substitution import Wording, capitalise
from cskspec.english.words import QUESTION_WORDS, split
from cskspec.spec.entry import Role, Span

# A pattern for the whole text, and what to write: its groups by number, and new words. In a pattern, the subject
# stands as a run of NULs, so that nothing inside a title is rewritten.
_Rule = tuple[str, tuple[int | str, ...]]

_RELATION = r"((?:[a-z]+ ){0,2}?(?!of\b)[a-z]+)"
_PHRASE = r"((?:[Aa]n? |[Tt]he )?\0+)"
_REWRITES: tuple[_Rule, ...] = (
    (rf"The {_RELATION} of {_PHRASE}( (?:is|are|was|were)\b.*)", (2, "'s ", 1, 3)),
    (rf"{_PHRASE}'s {_RELATION}( (?:is|are|was|were)\b.*)", ("The ", 2, " of ", 1, 3)),
    (rf"(Wh\w+ (?:is|are|was|were) )the {_RELATION} of {_PHRASE}(\?.*)", (1, 3, "'s ", 2, 4)),
    (rf"(Wh(?:at|o) (?:is|are|was|were) ){_PHRASE}'s {_RELATION}(?<!ed)(\?.*)", (1, "the ", 3, " of ", 2, 4)),
    (rf"{_PHRASE}, (?:which|who|that)( (?:is|are|was|were|has)\b[^,]*)", (1, 2)),
    (r"(Wh(?:at|o|ere)) is( .*\?)", (1, "'s", 2)),
    (r"Which( (?!(?:of|one|is|are|was|were)\b)[a-z]+ .*\?)", ("What", 1)),
    (r"In (wh(?:at|ich) [a-z]+ (?:is|was|do|does|did) [^,?]*)(?<! in)(\?)", (1, " in", 2)),
)
_BEFORE_CLAIMS = ("In fact, ", "It is known that ", "As you may know, ")
_BEFORE_QUESTIONS = ("Tell me, ", "One question: ", "I wonder, ")


def reword_prompt(text: str, roles: Mapping[Role, Span]) -> Iterator[Wording]:
    """Rewrites of the prompt, and then the prompt behind some words that add nothing."""
    subject = roles.get("subject")
    if subject is None:
        return
    masked = text[: subject.start] + "\0" * (subject.end - subject.start) + text[subject.end :]
    if not _is_named(text, subject):
        yield from reword_subject(text, roles)
    for pattern, parts in (*_REWRITES, *(("(.*)", (lead, 1)) for lead in _lead_ins(text, subject))):
        if match := re.fullmatch(pattern, masked):
            reworded, spans = _rewrite(text, roles, match, parts)
            if len(spans) == len(roles):
                yield reworded, spans


def _lead_ins(text: str, subject: Span) -> tuple[str, ...]:
    words = split(text[: subject.start] + "it" + text[subject.end :])
    if any(word.key in {".", "?", "!", ":"} for word in words[:-1]):
        return ()
    if words[-1].key == "?":
        return _BEFORE_QUESTIONS
    is_claim = words[0].key not in QUESTION_WORDS and not is_command(words) and (parse(words) or parse(split(text)))
    return _BEFORE_CLAIMS if is_claim and "," not in text[subject.end :] else ()


def _is_named(text: str, subject: Span) -> bool:
    """Whether the subject is a name. In a well-formed prompt, so is a count noun with no article: "Apple makes"."""
    noun = text[slice(*subject)]
    is_bare = subject.start == 0 and noun[0].isupper() and not is_plural(noun) and is_countable(noun.lower())
    return is_bare or is_name(noun)


def _rewrite(text: str, roles: Mapping[Role, Span], match: re.Match[str], parts: tuple[int | str, ...]) -> Wording:
    subject = roles["subject"]
    keeps_capital = text.startswith("I ") or (subject.start == 0 and _is_named(text, subject))
    result = ""
    spans: dict[Role, Span] = {}
    for part in parts:
        if isinstance(part, str):
            result += part
            continue
        start, end = match.span(part)
        shift = len(result) - start
        spans |= {role: Span(a + shift, b + shift) for role, (a, b) in roles.items() if start <= a and b <= end}
        piece = text[start:end]
        lowers = start == 0 and result and not keeps_capital and piece[0].isascii()
        result += piece[0].lower() + piece[1:] if lowers else piece
    return capitalise(result) if text[0].isupper() else result, spans
