"""Vectors for some concepts from a ConceptNet Numberbatch text file, which is streamed and never held."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.knowledge.streams import file_hash, read_lines
from cskspec.knowledge.terms import is_stop, term
from cskspec.storage import cache

Vectors = NDArray[np.float32]

_HEADER = re.compile(r"\s*\d+\s+([1-9]\d{0,3})\s*")
_HINT = "Give Numberbatch's text file: a line with its two sizes, then a term and its numbers on each line."


def read_numberbatch(file: Path | str, concepts: Sequence[str]) -> Vectors:
    """A unit vector for each concept, (concepts, dimensions); zeros where the file has none of its words.

    A phrase that the file lacks is the mean of its words, without its stop words if it has others.
    """
    path = Path(file)
    key = cache.key(file_hash(path), list(concepts), cache.sources("knowledge/*.py", "english/*.py"))
    if stored := cache.load_bytes("numberbatch", key):
        return np.frombuffer(stored, np.float32).reshape(len(concepts), -1).copy()

    wanted = {name for concept in concepts for part in (concept, *_words(concept)) for name in _spellings(part)}
    found, dimensions = _scan(path, wanted)
    vectors = np.zeros((len(concepts), dimensions), np.float32)
    for vector, concept in zip(vectors, concepts, strict=True):
        for part in _known([concept], found) or _known(_words(concept), found):
            vector += part
        vector /= np.linalg.norm(vector) or 1
    cache.store_bytes("numberbatch", key, vectors.tobytes())
    return vectors


def _words(concept: str) -> list[str]:
    words = re.findall(r"[\w']+", concept)
    return [word for word in words if not is_stop(term(word))] or words


def _spellings(phrase: str) -> list[str]:
    """As written, then as lemmas. Numberbatch joins words with `_`, and writes `#` for each digit of a number."""
    joined = ("_".join(text.replace("-", " ").split()) for text in (phrase.lower(), term(phrase)))
    return [re.sub(r"\d{2,}", lambda digits: "#" * len(digits[0]), text) for text in joined if text]


def _known(phrases: Sequence[str], found: Mapping[str, Vectors]) -> list[Vectors]:
    names = (next((name for name in _spellings(phrase) if name in found), None) for phrase in phrases)
    return [found[name] for name in names if name]


def _scan(path: Path, wanted: Collection[str]) -> tuple[dict[str, Vectors], int]:
    found = {}
    with closing(read_lines(path, f"Reading {path.name}")) as lines:
        numbered = enumerate(lines, 1)
        header = _HEADER.fullmatch(next((line for _, line in numbered if line.strip()), ""))
        if not header:
            message = f"{str(path)!r} does not open as Numberbatch does"
            raise SpecError(Diagnostic("unknown-format", message, _HINT, Location(str(path))))
        dimensions = int(header[1])
        for number, line in numbered:
            name, _, numbers = line.partition(" ")
            if (name := name.removeprefix("/c/en/")) in wanted:
                found[name] = _vector(numbers, dimensions, Location(str(path), number))
    return found, dimensions


def _vector(numbers: str, dimensions: int, location: Location) -> Vectors:
    try:
        vector = np.array(numbers.split(), np.float32)
    except ValueError:
        vector = np.zeros(0, np.float32)
    if len(vector) != dimensions or not np.isfinite(vector).all():
        raise SpecError(Diagnostic("bad-row", f"this line does not hold {dimensions} numbers", _HINT, location))
    return vector
