"""Building the index: a SQLite file with a row for each concept, which holds all its links as one sorted array.

A hub is then one read, however many links it has. SQLite sorts on disk, so memory does not grow with the input.
"""

import math
import sqlite3
import struct
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import xxhash

from cskspec.errors import Diagnostic, Location, RunError, SpecError
from cskspec.knowledge.terms import is_stop, term
from cskspec.knowledge.triples import read_triples
from cskspec.progress import track
from cskspec.storage.files import replacing

MAX_RELATIONS = 65_536
LINK = np.dtype(
    [
        ("other", "<i8"),  # the concept at the far end
        ("relation", "<u2"),
        ("forward", "?"),  # whether the far end is the tail
        ("weight", "<f8"),
        ("strength", "<f4"),  # from 0 to 1
        ("passage", "<f4"),  # from 0 to 1: how much it says that a route goes through the far end
    ]
)
_PACK = struct.Struct("<qH?dff").pack
_BATCH = 20_000
# Relations that say only that two words go together.
_VAGUE = frozenset(
    {"RelatedTo", "HasContext", "FormOf", "DerivedFrom", "EtymologicallyRelatedTo", "EtymologicallyDerivedFrom"}
)

_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA temp_store = FILE;
PRAGMA temp.journal_mode = OFF;
PRAGMA cache_size = -32768;
PRAGMA temp.cache_size = -65536;
CREATE TABLE concepts (id INTEGER PRIMARY KEY, name TEXT, links BLOB);
CREATE TABLE relations (id INTEGER PRIMARY KEY, name TEXT, triples INTEGER);
CREATE TEMP TABLE ends (id, name, misfit, is_stop, other, relation, forward, weight, strength);
CREATE TEMP TABLE nodes (id INTEGER PRIMARY KEY, name, misfit, degree, is_stop);
"""
# Beside a lone min() or max(), SQLite takes the other columns from the row that gave it.
_NODES = "INSERT INTO nodes SELECT id, name, min(misfit), count(*), is_stop FROM ends GROUP BY id"
_LINKS = """
SELECT ends.id, other, relation, forward, weight, strength, degree, nodes.is_stop
FROM ends CROSS JOIN nodes ON nodes.id = other
ORDER BY ends.id, other, strength DESC, forward DESC, relation
"""


def concept_id(key: str) -> int:
    """A hash of the term, so that building needs no table of them. Two of 2 million collide once in 5 million."""
    return xxhash.xxh3_64_intdigest(key.encode(errors="replace")) >> 1


def build_index(source: Path, index: Path) -> None:
    """The index appears whole, or not at all."""
    try:
        with replacing(index) as temporary, closing(sqlite3.connect(temporary)) as database:
            database.executescript(_TABLES)
            relations: dict[str, int] = {}
            database.executemany("INSERT INTO ends VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", _ends(source, relations))
            if not relations:
                hint = "Give ConceptNet's assertions, or a table with a head, a relation and a tail on each line."
                message = f"{str(source)!r} has no English triples"
                raise SpecError(Diagnostic("no-triples", message, hint, Location(str(source))))
            counts = [0] * len(relations)
            with track(f"Indexing {source.name}", total := database.execute(_NODES).rowcount) as advance:
                rows = _concepts(database, counts)
                for _ in range(0, total, _BATCH):
                    insert = "INSERT INTO concepts SELECT id, name, ? FROM nodes WHERE id = ?"
                    advance(database.executemany(insert, islice(rows, _BATCH)).rowcount)
                rows.close()
            listed = ((number, name, counts[number]) for name, number in relations.items())
            database.executemany("INSERT INTO relations VALUES (?, ?, ?)", listed)
            database.commit()
    except sqlite3.OperationalError as error:
        hint = "Check that the cache folder and the temporary folder have room."
        raise RunError(Diagnostic("cannot-write", f"could not write {index}: {error}", hint)) from error


def _ends(source: Path, relations: dict[str, int]) -> Iterator[tuple[object, ...]]:
    """Each triple as seen from its head and from its tail. Relations are numbered in `relations` as they come."""
    for head, name, tail, weight in read_triples(source, f"Reading {source.name}"):
        start, end = term(head), term(tail)
        if start and end and start != end:
            relation = relations.setdefault(name, len(relations))
            if relation == MAX_RELATIONS:
                hint = "Name the columns head, relation and tail in a header."
                message = f"{str(source)!r} has more than {MAX_RELATIONS:,} relations"
                raise SpecError(Diagnostic("too-large", message, hint, Location(str(source))))
            strength = 0.5 + 0.5 * weight / (weight + 1)
            if name in _VAGUE:
                strength /= 2  # which puts it below any other relation, whatever the weights
            one, other = concept_id(start), concept_id(end)
            yield one, head, _misfit(head, start), int(is_stop(start)), other, relation, 1, weight, strength
            yield other, tail, _misfit(tail, end), int(is_stop(end)), one, relation, 0, weight, strength


def _misfit(name: str, key: str) -> int:
    """A concept is shown as its term if the file ever spells it so, else in its shortest spelling."""
    return 0 if name == key else len(name)


def _concepts(database: sqlite3.Connection, counts: list[int]) -> Generator[tuple[bytes, int], None, None]:
    """Each concept's links, repeats merged. `counts` gets the number of triples under each relation."""
    for concept, rows in groupby(database.execute(_LINKS), itemgetter(0)):
        links: dict[tuple[int, int, int], bytes] = {}
        for _, other, relation, forward, weight, strength, degree, stop in rows:
            if (other, relation, forward) not in links:
                passage = 0 if stop else 1 / math.log2(2 + degree)
                links[other, relation, forward] = _PACK(other, relation, forward, weight, strength, passage)
                counts[relation] += forward
        yield b"".join(links.values()), concept
