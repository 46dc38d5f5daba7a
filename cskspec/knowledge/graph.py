"""An indexed knowledge base, open for reading."""

import sqlite3
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, Self

import numpy as np

from cskspec.errors import Diagnostic, RunError
from cskspec.knowledge.index import LINK, build_index, concept_id
from cskspec.knowledge.streams import file_hash
from cskspec.knowledge.terms import term
from cskspec.knowledge.triples import Triple
from cskspec.storage import cache

_CONCEPTS_HELD = 1 << 14
# An index can take minutes to build, so only the code that decides its content makes it stale.
_MADE_BY = ("knowledge/index.py", "knowledge/terms.py", "knowledge/triples.py", "english/forms.py", "english/words.py")


class Concept:
    """A concept with its links, sorted by their far end, and between two concepts the strongest first."""

    __slots__ = ("id", "links", "name", "others")

    def __init__(self, id: int, name: str, links: bytes) -> None:
        self.id, self.name = id, name
        self.links = np.frombuffer(links, LINK)
        self.others = self.links["other"].copy()  # or each search would copy it

    def __repr__(self) -> str:
        return f"<Concept {self.name!r} with {len(self.links):,} links>"


class Knowledge:
    """Made by `open_knowledge`. Any number of threads may share one."""

    def __init__(self, index: Path) -> None:
        self.identity = index.stem  # the key for what is computed from it
        self._index, self._lock = index, Lock()
        self._database = sqlite3.connect(f"{index.resolve().as_uri()}?mode=ro", uri=True, check_same_thread=False)
        self._concept = lru_cache(_CONCEPTS_HELD)(self._read_concept)
        rows = self._rows("SELECT name, triples FROM relations ORDER BY id")
        self.relations: dict[str, int] = dict(rows)  # how many triples each has
        self._relation_names = list(self.relations)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def concept(self, phrase: str) -> Concept | None:
        """The concept that a phrase names, in any inflection."""
        return self.by_term(term(phrase))

    def by_term(self, key: str) -> Concept | None:
        return self._concept(concept_id(key))

    def between(self, one: Concept, other: Concept) -> list[Triple]:
        """The triples that join two concepts in either direction, strongest first."""
        links = range(one.others.searchsorted(other.id), one.others.searchsorted(other.id, "right"))
        return [self.triple(one, link) for link in links]

    def triple(self, concept: Concept, link: int) -> Triple:
        """One of a concept's links, the way round that the file has it."""
        other, relation, forward, weight, *_ = concept.links.item(link)
        [(name,)] = self._rows("SELECT name FROM concepts WHERE id = ?", other)
        head, tail = (concept.name, name) if forward else (name, concept.name)
        return Triple(head, self._relation_names[relation], tail, weight)

    def _read_concept(self, id: int) -> Concept | None:
        rows = self._rows("SELECT name, links FROM concepts WHERE id = ?", id)
        return Concept(id, *rows[0]) if rows else None

    def _rows(self, query: str, *parameters: int) -> list[Any]:
        with self._lock:
            try:
                return self._database.execute(query, parameters).fetchall()
            except sqlite3.ProgrammingError:
                raise  # such as a query after `close`, which is no fault of the file
            except sqlite3.DatabaseError as error:
                with suppress(OSError):
                    self._index.unlink()
                message = f"the index {self._index} is damaged: {error}"
                raise RunError(Diagnostic("index-damaged", message, "Run again, which builds it anew.")) from error


def open_knowledge(file: Path | str) -> Knowledge:
    """Open ConceptNet's assertions or a table of triples. It is indexed the first time that its content is seen."""
    source = Path(file)
    index = cache.folder() / "knowledge" / f"{cache.key(file_hash(source), cache.sources(*_MADE_BY))}.sqlite"
    with suppress(RunError, sqlite3.OperationalError):  # damaged, or absent
        return Knowledge(index)
    build_index(source, index)
    return Knowledge(index)
