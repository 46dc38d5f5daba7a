"""Puts requests to the drafting model, and gives its replies."""

from collections.abc import Sequence

from cskspec.draft.requests import Request
from cskspec.engine import team
from cskspec.engine.decoding import continuations, sampler
from cskspec.engine.forest import shared_batches
from cskspec.engine.model import Model
from cskspec.errors import Diagnostic, RunError
from cskspec.prompts.encoder import Encoder
from cskspec.spec.entry import Entry, Framing


def replies(model: Model, requests: Sequence[Request], draws: int, seed: int) -> list[list[str | None]]:
    """`draws` replies to each request. None stands for one that did not end, or for which the model had no room."""
    if not model.tokenizer.chat_template:
        message = f"{model.checkpoint.name} has no chat template, so it cannot be asked for drafts"
        raise RunError(Diagnostic("not-an-instruction-model", message, "Name an instruction model with `--model`."))
    encoder = Encoder(model)
    prompts = [case.prompt for case in encoder.any_length([_as_chat(request) for request in requests])]
    lengths = [request.length for request in requests]
    fitting = [index for index, prompt in enumerate(prompts) if len(prompt) + lengths[index] <= encoder.limit]
    if requests and not fitting:
        message = f"no request fits, with its examples, in the {encoder.limit:,} tokens that the model reads"
        raise RunError(Diagnostic("not-an-instruction-model", message, "Name a model with a longer context."))
    banned = [token for token in encoder.special if token not in encoder.stops]

    def write(job: tuple[int, list[int]]) -> list[tuple[int, str | None]]:
        number, batch = job
        rows = [index for index in batch for _ in range(draws)]
        draw, temperature = sampler(hash((seed, number)), banned), requests[batch[0]].lesson.temperature
        asked = [prompts[index] for index in rows], [lengths[index] for index in rows]
        written = continuations(model.fast, *asked, lambda logits: draw(logits.float() / temperature), encoder.stops)
        texts = [encoder.text(tokens[:-1]) if tokens[-1] in encoder.stops else None for tokens in written]
        return list(zip(rows, texts, strict=True))

    # A batch holds one lesson, whose examples are then computed once for all its requests and their draws.
    batches = []
    for lesson in dict.fromkeys(request.lesson for request in requests):
        taught = [index for index in fitting if requests[index].lesson is lesson]
        growth = [draws * lengths[index] for index in taught]
        shares = shared_batches([prompts[index] for index in taught], growth, 4 * model.fast.budget)
        batches += [[taught[place] for place in share] for share in shares]

    found: dict[int, list[str | None]] = {}
    for written in team.each(write, list(enumerate(batches)), "Drafting"):
        for index, text in written:
            found.setdefault(index, []).append(text)
    return [found.get(index, [None] * draws) for index in range(len(requests))]


def _as_chat(request: Request) -> Entry:
    framing = Framing(chat=True, turns=request.lesson.turns)
    return Entry("test", "completion", request.question, request.source.location, framing=framing)
