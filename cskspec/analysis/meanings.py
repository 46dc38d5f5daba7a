"""Vectors for clustering texts by what they mean, which owe nothing to the model under study."""

from collections.abc import Sequence
from pathlib import Path

from cskspec.analysis.geometry import unit
from cskspec.analysis.remembering import Array, cached_array
from cskspec.knowledge import read_numberbatch
from cskspec.knowledge.streams import file_hash
from cskspec.storage import cache
from cskspec.storage.checkpoint import locate

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def require_source(source: str) -> None:
    """Before any long work."""
    if _names_a_file(source):
        file_hash(Path(source))
    else:
        locate(source)


def meanings_of(texts: Sequence[str], source: str, device: str | None) -> Array:
    """Unit vectors from `source`: a Numberbatch file, or a sentence-embedding model's folder or hub id."""
    if _names_a_file(source):
        return read_numberbatch(source, texts)
    checkpoint = locate(source)

    def embed() -> Array:
        from cskspec.analysis.sentences import embed_sentences  # imports torch

        return unit(embed_sentences(checkpoint, texts, device))

    return cached_array("meanings", cache.key(cache.code("analysis/sentences.py"), checkpoint.identity, texts), embed)


def _names_a_file(source: str) -> bool:
    return Path(source).is_file() or source.lower().endswith((".txt", ".gz"))
