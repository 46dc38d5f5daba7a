"""Groups edits by the key that they change."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from cskspec.engine.forest import Tokens, source_length
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.prompts.variants import behind
from cskspec.spec.entry import Token


@dataclass(frozen=True)
class Context:
    """A site's edits behind one prefix."""

    head: Tokens  # all that the key depends on: the prompt up to the edited token, or all of it behind an encoder
    position: int  # of the edited token
    tails: list[tuple[Tokens, Tokens]]  # for each edit: the rest of its prompt, and its answer


@dataclass(frozen=True)
class Site:
    """Edits with the same head and position. They have one key, so they must share one target."""

    contexts: list[Context]  # the bare prompts first
    essence: Context  # the role's words alone; what the model expects after them is to stay as it is


def sites_of(encoder: Encoder, cases: Sequence[Case], token: Token, prefixes: Sequence[str] = ()) -> list[Site]:
    groups: dict[tuple[Tokens, int], list[int]] = defaultdict(list)
    for index, case in enumerate(cases):
        groups[_place(case, token)].append(index)
    versions = [cases]
    for prefix in prefixes:
        prefixed = encoder.any_length([behind(prefix, case.entry) for case in cases])
        versions.append([new if encoder.fits(new) else old for new, old in zip(prefixed, cases, strict=True)])

    def context(members: list[Case]) -> Context:
        tails = [(case.prompt[len(_place(case, token)[0]) :], case.answer) for case in members]
        return Context(*_place(members[0], token), tails)

    return [
        Site([context([version[i] for i in group]) for version in versions], _essence(encoder, cases[group[0]], token))
        for group in groups.values()
    ]


def _place(case: Case, token: Token) -> tuple[Tokens, int]:
    position = case.position(token)
    return case.prompt[: max(position, source_length(case.prompt)) + 1], position


def _essence(encoder: Encoder, case: Case, token: Token) -> Context:
    """The paper reads `<role> is a:` at the role's last token, where the words after it have no effect."""
    role = case.token_for(token)
    if role != "last":
        words = encoder.plain(case.entry.words_of(role))
    else:
        words = case.prompt[case.text_start :][:1] if encoder.handover else case.prompt[-1:]
    head = encoder.as_prompt(words)
    return Context(head, len(head) - 1 - (0 if token == "last" else len(encoder.handover)), [])
