"""What makes two model folders the same model: their tensors and their tokens, however these were saved.

Patches record these hashes, so a change to what is hashed is a change to the patch format.
"""

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from cskspec.storage import cache
from cskspec.storage.cache import content_hash
from cskspec.storage.layout import read_layout

T = TypeVar("T")

# A checkpoint of the bare model lacks the prefix that the model with a head gives it.
BASE_PREFIX = re.compile(r"^(transformer|model|gpt_neox)\.")
# Causal masks and rotary tables, which some checkpoints hold and transformers ignores.
BUFFER = re.compile(r"\.(attn|attention)\.(masked_)?bias$|rotary_emb\.inv_freq$")
# A tied matrix may be saved under any of these names, or several.
TIEABLE = re.compile(r"(^|\.)(wte|embed_tokens|embed_in|shared|lm_head|embed_out)\.weight$")

SENTENCEPIECE_FILES = ("tokenizer.model", "spiece.model")
TOKENIZER_FILES = (
    *SENTENCEPIECE_FILES,
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "merges.txt",
)
CLOCK_TICK_NS = 20_000_000  # two writes this close together can leave a file with the same times


def bare_name(name: str) -> str:
    return BASE_PREFIX.sub("", name)


def tensor_hashes(shard: Path) -> dict[str, str]:
    """Hash the bytes of each tensor in a safetensors file."""
    return remembered("tensor-hashes", [shard], lambda: read_layout(shard).hashes)


def weights_hash(tensors: Mapping[str, tuple[str, tuple[int, ...], str]]) -> str:
    """Hash a model's weights, given the dtype, shape and content hash under each stored name."""
    distinct = {
        ("embedding" if TIEABLE.search(name) else bare_name(name), *description)
        for name, description in tensors.items()
        if not BUFFER.search(name)
    }
    return cache.key(sorted(distinct))


def tokenizer_hash(folder: Path) -> str:
    """Hash the tokens, their ids and the merges. The settings around them are rewritten on each save."""
    files = [folder / name for name in TOKENIZER_FILES if (folder / name).is_file()]
    return remembered("tokenizer-hashes", files, lambda: _hash_tokens(folder))


def _hash_tokens(folder: Path) -> str:
    if tokenizer := read_json(folder / "tokenizer.json"):
        vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"].get("merges", [])
        if isinstance(vocabulary, list):  # Unigram lists each token with its score
            vocabulary = {token: index for index, (token, _score) in enumerate(vocabulary)}
        vocabulary |= {token["content"]: token["id"] for token in tokenizer.get("added_tokens", [])}
    elif vocabulary := read_json(folder / "vocab.json"):
        lines = (folder / "merges.txt").read_text(encoding="utf-8").split("\n")
        merges = [line for line in lines if line and not line.startswith("#version")]
    else:
        return content_hash((folder / name).read_bytes() for name in SENTENCEPIECE_FILES if (folder / name).is_file())

    vocabulary |= read_json(folder / "added_tokens.json")
    added = read_json(folder / "tokenizer_config.json").get("added_tokens_decoder", {})
    vocabulary |= {token["content"]: int(index) for index, token in added.items()}
    return cache.key(vocabulary, [merge if isinstance(merge, str) else " ".join(merge) for merge in merges])


def read_json(file: Path) -> dict[str, Any]:
    """Read a JSON object from a file that a model folder may lack."""
    if not file.is_file():
        return {}
    content = json.loads(file.read_bytes())
    if not isinstance(content, dict):
        raise ValueError(f"{file.name} does not hold a JSON object")
    return content


def remembered(kind: str, files: Sequence[Path], compute: Callable[[], T]) -> T:
    """Compute a JSON value from some files once, and again only when one of them has changed."""
    stats = [file.stat() for file in files]
    key = cache.key([(stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats])
    if (content := cache.load_bytes(kind, key)) is not None:
        return cast(T, json.loads(content))
    settled = all(time.time_ns() - stat.st_ctime_ns > CLOCK_TICK_NS for stat in stats)
    value = compute()
    if settled:
        cache.store_bytes(kind, key, json.dumps(value).encode())
    return value
