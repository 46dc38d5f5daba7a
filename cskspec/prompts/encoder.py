"""Renders entries as the model is to see them, and tokenizes them so that prompt and answer join as text does."""

import json
from collections.abc import Sequence
from datetime import datetime
from functools import cache, cached_property, partial
from itertools import islice

import regex
import torch
from torch import Tensor

from cskspec.engine.forest import DECODE, Tokens, common_length
from cskspec.engine.model import Model
from cskspec.errors import Diagnostic, SpecError
from cskspec.prompts.case import Case, End
from cskspec.prompts.formats import FORMATS, Format, usual_format
from cskspec.spec.entry import ROLES, Entry, Framing, Span, Token
from cskspec.spec.roles import is_unspaced

MAX_TOKENS = 4096  # in a prompt with its answer

# Chat templates that print the date would make a patch depend on the day it was compiled.
_DATE = datetime(2025, 1, 1)
_TODAY = regex.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
_OPEN = regex.compile(r"""([\s\p{Sc}\p{Ps}\p{Pi}#@/-]|\s["'])$""")  # what the next word joins on to
_SLOT = "\ue000"  # a private-use character, which holds the place of the entry's text


class Encoder:
    def __init__(self, model: Model) -> None:
        self._model, self._tokenizer = model, model.tokenizer
        self.limit = min(MAX_TOKENS, model.positions or MAX_TOKENS)
        plain, special = (self._tokenizer.encode("a", add_special_tokens=flag) for flag in (False, True))
        self.start: Tokens = tuple(special[: special.index(plain[0])])  # BOS, where the tokenizer adds it; never EOS
        # What ends the prompt of an encoder-decoder model: the tokenizer's end mark, and the turn of the decoder.
        self.handover: Tokens = (*special[len(self.start) + len(plain) :], DECODE) if model.family.encoder else ()
        self._usual_format = usual_format(model)
        # A tokenizer can be saved with these on, and its backend is called directly below.
        self._tokenizer.backend_tokenizer.no_padding()
        self._tokenizer.backend_tokenizer.no_truncation()
        self._frame = cache(self._render_frame)

    def cases(self, entries: Sequence[Entry]) -> list[Case]:
        """Raises one error for all the entries that are too long."""
        cases = self.any_length(entries)
        hint = "Shorten it, or its system prompt and messages."
        problems = [
            Diagnostic(
                "too-long", f"this is {self.length(case)} tokens; the limit is {self.limit}", hint, case.entry.location
            )
            for case in cases
            if not self.fits(case)
        ]
        if problems:
            raise SpecError(*problems)
        return cases

    @staticmethod
    def length(case: Case) -> int:
        return len(case.prompt) + max(map(len, case.options), default=1)

    def fits(self, case: Case) -> bool:
        return self.length(case) <= self.limit

    def fitting(self, entries: Sequence[Entry]) -> list[Case]:
        """For entries that the compiler made: those that are too long are dropped."""
        return [case for case in self.any_length(entries) if self.fits(case)]

    def any_length(self, entries: Sequence[Entry]) -> list[Case]:
        cases: list[Case] = []
        for first in range(0, len(entries), 2048):  # the tokenizer's records are large
            chunk = entries[first : first + 2048]
            rendered = [self._render(entry) for entry in chunk]
            texts = [text for prompt, _, endings in rendered for text in (prompt, *self._answered(prompt, endings))]
            encodings = iter(self._tokenizer.backend_tokenizer.encode_batch(texts, add_special_tokens=False))
            for entry, (_, offset, endings) in zip(chunk, rendered, strict=True):
                alone, *joined = islice(encodings, 1 + len(endings))
                cases.append(
                    self._case(entry, alone.ids, alone.offsets, offset, [each.ids for each in joined], endings)
                )
        return cases

    def _answered(self, prompt: str, endings: Sequence[str]) -> list[str]:
        """The texts in which the options are tokenized. A decoder that has an encoder starts a text of its own."""
        return [ending.strip() if self.handover else prompt + ending for ending in endings]

    def plain(self, text: str) -> Tokens:
        """General text, with no template and no BOS."""
        return tuple(self._tokenizer.backend_tokenizer.encode(text, add_special_tokens=False).ids)

    def as_prompt(self, words: Tokens) -> Tokens:
        """With the marks that the model expects around a text, and no template."""
        return (*self.start, *words, *self.handover)

    def text(self, tokens: Sequence[int], after: Tokens = ()) -> str:
        """`tokens` as they read after a prompt. Alone, SentencePiece would drop their leading space."""

        def decode(some: Sequence[int]) -> str:
            real = [token for token in some if token != DECODE]
            return str(self._tokenizer.backend_tokenizer.decode(real, skip_special_tokens=False))

        lead, whole = decode(after[-4:]), decode([*after[-4:], *tokens])
        return whole[len(lead.rstrip("\ufffd")) :]

    @cached_property
    def stops(self) -> frozenset[int]:
        """The tokens that end a text or a turn."""
        configured = self._model.network.generation_config.eos_token_id
        stops = {*(configured if isinstance(configured, list) else [configured]), self._tokenizer.eos_token_id}
        if self._tokenizer.chat_template:
            closing = self._chat([("user", "a"), ("assistant", _SLOT)], prompt=False).partition(_SLOT)[2]
            stops.update([token for token in self.plain(closing) if token in self._tokenizer.added_tokens_decoder][:1])
        return frozenset(token for token in stops if token is not None)

    @cached_property
    def special(self) -> list[int]:
        """Tokens that are no text: markers, and rows of the head that the tokenizer never uses."""
        markers = [token for token, added in self._tokenizer.added_tokens_decoder.items() if added.special]
        return [*markers, *range(len(self._tokenizer), self.vocabulary)]

    @property
    def label_tokens(self) -> list[int]:
        """The first tokens of the labels that the model may have been fine-tuned on."""
        return [self.plain(label)[0] for label in self._frame(Framing(chat=False), True)[1]]

    @property
    def vocabulary(self) -> int:
        return int(self._model.network.get_output_embeddings().weight.shape[0])

    @cached_property
    def ends(self) -> Tensor:
        """`[4, vocabulary]`: the tokens that each `End` stands for, indexed by its (negative) value."""
        lead = self.plain("a")
        texts = self._tokenizer.backend_tokenizer.decode_batch([[*lead, token] for token in range(self.vocabulary)])
        firsts = [text[len(self.text(lead)) :][:1] for text in texts]
        ends = torch.zeros(len(End), self.vocabulary, dtype=torch.bool)
        ends[End.WORD] = torch.tensor([bool(regex.match(r"[^\w\ufffd]", first)) for first in firsts])
        ends[End.NUMBER] = torch.tensor([bool(regex.match(r"[^\w\ufffd.,]", first)) for first in firsts])
        ends[End.PHRASE] = torch.tensor([bool(regex.match(r"[^\w\ufffd ]", first)) for first in firsts])
        ends[:, sorted(self.stops)] = True
        return ends

    def is_chat(self, framing: Framing) -> bool:
        if framing.chat != "auto":
            return framing.chat
        # `finetune` teaches a plain template, whatever the tokenizer offers.
        return bool(framing.turns) or (bool(self._tokenizer.chat_template) and not self._model.checkpoint.task)

    def lists_choices(self, entry: Entry) -> bool:
        return entry.kind == "question" and bool(self._format(entry.framing, statement=False).listing(entry.choices))

    def _render(self, entry: Entry) -> tuple[str, int, list[str]]:
        """The prompt, where the entry's text starts in it, and the text that each option adds to it."""
        chat = self.is_chat(entry.framing)
        if chat and not self._tokenizer.chat_template:
            message = f"this is a chat, but {self._model.checkpoint.name} has no chat template"
            hint = "Use an instruction model, or remove `chat`, `system` and `messages`."
            raise SpecError(Diagnostic("no-chat-template", message, hint, entry.location))
        pieces, labels = self._frame(entry.framing, entry.kind == "statement")
        form = self._format(entry.framing, entry.kind == "statement")
        prompt = form.cased(entry.text + (form.listing(entry.choices) if entry.kind == "question" else "")).join(pieces)
        options = map(form.cased, labels or entry.choices or entry.answers)
        return prompt, len(pieces[0]), [option if chat else _after(prompt, option) for option in options]

    def _format(self, framing: Framing, statement: bool) -> Format:
        if framing.format != "auto":
            return FORMATS[framing.format]
        return FORMATS["plain" if statement and self._model.checkpoint.task else self._usual_format]

    def _render_frame(self, framing: Framing, statement: bool) -> tuple[list[str], tuple[str, ...]]:
        """The text around an entry, and a statement's labels, false first."""
        chat = self.is_chat(framing)
        content, labels = _SLOT, ()  # type: tuple[str, tuple[str, ...]]
        if statement:
            form = self._format(framing, statement)
            saved = self._model.checkpoint.task or form.statements
            template = str(framing.template or saved.template)
            content = form.cased(template.rstrip(" ").replace("{statement}", _SLOT))
            given = str(framing.false_label or saved.false_label), str(framing.true_label or saved.true_label)
            labels = tuple(label.strip() if chat or template.endswith(" ") else label for label in given)
        return (self._chat([*framing.turns, ("user", content)], prompt=True) if chat else content).split(_SLOT), labels

    def _chat(self, turns: Sequence[tuple[str, str]], *, prompt: bool) -> str:
        try:
            rendered = self._tokenizer.apply_chat_template(
                [{"role": role, "content": content} for role, content in turns],
                tokenize=False,
                add_generation_prompt=prompt,
                chat_template=_TODAY.sub(
                    lambda call: json.dumps(_DATE.strftime(call[2])), self._tokenizer.get_chat_template()
                ),
                enable_thinking=False,
            )
        except Exception as error:  # the template is the model's, and fails with whatever its expressions raise
            message = f"the model's chat template refuses these turns: {error}"
            raise SpecError(Diagnostic("chat-refused", message, "Change `system` or `messages` to suit it.")) from error
        return str(rendered)

    def _case(
        self,
        entry: Entry,
        alone: list[int],
        offsets: list[tuple[int, int]],
        offset: int,
        joined: list[list[int]],
        endings: list[str],
    ) -> Case:
        chat = self.is_chat(entry.framing)
        start = () if chat or tuple(alone[: len(self.start)]) == self.start else self.start
        if self.handover:
            prompt, options = (*start, *alone, *self.handover), tuple(map(tuple, joined))
        else:
            # Where the prompt's last characters merge with an answer's first, that token belongs to the answers.
            shared = min((common_length(alone, each) for each in joined), default=len(alone))
            if not shared and not start:
                shared, joined = len(alone), [[*alone, *self.plain(ending)] for ending in endings]
            prompt, options = (*start, *alone[:shared]), tuple(tuple(each[shared:]) for each in joined)

        def positions(span: Span) -> range:
            inside = [i for i, (a, b) in enumerate(offsets) if a < offset + span.end and b > offset + span.start]
            inside = inside or [len(alone) - 1]  # characters that the tokenizer drops
            first, last = (min(len(start) + index, len(prompt) - 1) for index in (inside[0], inside[-1]))
            return range(first, last + 1)

        spans: dict[Token, range] = {role: positions(entry.roles[role]) for role in ROLES if role in entry.roles}
        spans["last"] = range(len(prompt) - 1, len(prompt))
        names = tuple(name.strip() for name in (entry.choices if entry.kind == "question" else endings))
        case = partial(Case, entry, prompt, spans, chat=chat, text_start=positions(Span(0, 1)).start)
        if entry.kind == "statement":
            return case("choice", options, names, None if entry.label is None else int(entry.label))
        if entry.kind == "question":
            if any(one != other and other[: len(one)] == one for one in options for other in options):
                # "New York City" could never be likelier than "New York", unless both must end there.
                options = tuple((*option, End.TURN if chat or self.handover else End.PHRASE) for option in options)
            return case("choice", options, names, entry.choices.index(entry.answers[0]) if entry.answers else None)
        if not entry.answers:
            return case("steady", (), (), None)
        if entry.match == "exact":
            options = tuple((*option, *_closing(name, chat)) for option, name in zip(options, names, strict=True))
        return case(entry.match, options, names, 0)


def _after(prompt: str, option: str) -> str:
    """`option` with the space, if any, that a writer would put between it and `prompt`."""
    closes_up = _OPEN.search(prompt[-2:]) or option[0].isspace() or is_unspaced(prompt[-1])
    return option if closes_up or (option[0] in ".,;:!?" and not option[1:2].isalnum()) else f" {option}"


def in_word(character: str) -> bool:
    """Whether a word that ends or starts with it needs a boundary there. Combining marks count, as in Hindi."""
    return bool(regex.match(r"\w", character)) and not is_unspaced(character)


def _closing(answer: str, chat: bool) -> Tokens:
    if chat:
        return (End.TURN,)
    if answer[-1].isdigit():
        return (End.NUMBER,)
    return (End.WORD,) if in_word(answer[-1]) else ()
