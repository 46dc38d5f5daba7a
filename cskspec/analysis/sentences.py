"""A sentence-embedding model: the mean of an encoder's last states."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModel

from cskspec.analysis.remembering import Array
from cskspec.engine.forest import batches
from cskspec.engine.hardware import batch_tokens, memory_errors, pick_device
from cskspec.engine.model import load_pretrained
from cskspec.progress import track
from cskspec.storage.checkpoint import Checkpoint

_MAX_TOKENS = 128


@memory_errors()
@torch.no_grad()
def embed_sentences(checkpoint: Checkpoint, texts: Sequence[str], device_name: str | None) -> Array:
    device = pick_device(device_name)
    network, tokenizer, _ = load_pretrained(AutoModel, checkpoint, "float32", device)
    encoder = network.get_encoder() if network.config.is_encoder_decoder else network

    tokens = tokenizer(list(texts), truncation=True, max_length=_MAX_TOKENS)["input_ids"]
    by_length = defaultdict(list)  # so that nothing is padded
    for index, row in enumerate(tokens):
        by_length[len(row)].append(index)
    vectors = np.zeros((len(texts), network.config.hidden_size), np.float32)
    with track("Embedding for clusters", len(texts)) as advance:
        for length, alike in by_length.items():
            for batch in batches(alike, lambda index: len(tokens[index]), batch_tokens(device)) if length else ():
                states = encoder(input_ids=torch.tensor([tokens[index] for index in batch], device=device))[0]
                vectors[batch] = states.mean(1).cpu().numpy()
            advance(len(alike))
    return vectors
