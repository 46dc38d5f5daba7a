"""Whether a model bears bf16 products. Pythia's queries reach the hundreds, so rounding moves its attention."""

import torch
from transformers import PreTrainedTokenizerBase

from cskspec.engine.forest import DECODE, Forest
from cskspec.engine.runner import Runner

TOLERANCE = 0.02  # nats a token. GPT-2 and Flan-T5 stay below 0.001, and Pythia-160M is above 0.1
_TEXT = "When the river froze last winter, the children of the village walked across it to school."
_MOST_TOKENS = 24


@torch.no_grad()
def predict_alike(rough: Runner, exact: Runner, tokenizer: PreTrainedTokenizerBase, positions: int | None) -> bool:
    tokens = tokenizer.encode(_TEXT)[: min(_MOST_TOKENS, positions or _MOST_TOKENS)]
    forest = Forest()
    nodes = forest.add([*tokens, DECODE, *tokens[:-1]] if exact.family.encoder else tokens)[-len(tokens) :]
    wanted, found = (each.logits(each.states(forest, nodes)).float().log_softmax(-1) for each in (exact, rough))
    return bool((wanted.exp() * (wanted - found)).sum(-1).mean() <= TOLERANCE)
