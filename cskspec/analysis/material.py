"""The questions, and all that is known of them without asking the model. A base and its patches share one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from cskspec.analysis.meanings import meanings_of
from cskspec.analysis.remembering import Array, Memo
from cskspec.knowledge import Knowledge, open_knowledge
from cskspec.progress import track
from cskspec.questions import Grounding, Question, WordSearch, ground
from cskspec.spec import Entry, Task
from cskspec.storage import cache

Row = Literal["concept", "stem", "target"]
ROWS: tuple[Row, ...] = ("concept", "stem", "target")


class Meanings(NamedTuple):
    vectors: Array  # one for each distinct text
    places: dict[Row, NDArray[np.intp]]  # which of them each question has


class Material:
    def __init__(
        self,
        data: Path,
        questions: list[Question],
        knowledge: Path | None,
        vectors: str,
        task: Task,
        device: str | None,
    ) -> None:
        self.data, self.questions, self.knowledge_file, self.task = data, questions, knowledge, task
        self._vectors, self._device, self._memo = vectors, device, Memo()
        self.entries = list(map(self.entry, self.questions))
        self.knowledge = open_knowledge(knowledge) if knowledge else None
        self.groundings = _ground_all(self.questions, self.knowledge)
        pairs = zip(self.questions, self.groundings, strict=True)
        self.texts: dict[Row, list[str]] = {
            "concept": [grounding.concept or "" for grounding in self.groundings],
            "stem": [question.text for question in self.questions],
            "target": [grounding.target or question.answers[0] for question, grounding in pairs],
        }
        # What a cluster in each row is named after.
        self.concepts: dict[Row, list[tuple[str, ...]]] = {
            "concept": [(text,) if text else () for text in self.texts["concept"]],
            "stem": [tuple(dict.fromkeys(each.concept for each in own.mentions)) for own in self.groundings],
            "target": [(text,) for text in self.texts["target"]],
        }

    def entry(self, question: Question) -> Entry:
        return question.to_entry(self.task)

    def search(self) -> WordSearch:
        return self._memo.get("search", lambda: WordSearch(self.questions))

    def meanings(self) -> Meanings:
        def embed() -> Meanings:
            distinct, places = distinct_texts(*(self.texts[row] for row in ROWS))
            return Meanings(meanings_of(distinct, self._vectors, self._device), dict(zip(ROWS, places, strict=True)))

        return self._memo.get("meanings", embed)

    def close(self) -> None:
        if self.knowledge:
            self.knowledge.close()


def distinct_texts(*lists: Sequence[str]) -> tuple[list[str], list[NDArray[np.intp]]]:
    """Each text once, and for each list, where its texts stand among those."""
    places = {text: place for place, text in enumerate(dict.fromkeys(text for texts in lists for text in texts))}
    return list(places), [np.array([places[text] for text in texts]) for texts in lists]


def _ground_all(questions: Sequence[Question], knowledge: Knowledge | None) -> list[Grounding]:
    asked = [(each.kind, each.text, each.choices, each.answers, each.concept, each.roles) for each in questions]
    code = cache.sources("english/*.py", "knowledge/*.py", "questions/grounding.py")
    key, as_json = cache.key(code, knowledge and knowledge.identity, asked), TypeAdapter(list[Grounding])
    if stored := cache.load_bytes("groundings", key):
        return as_json.validate_json(stored)
    groundings = []
    with track("Finding concepts and paths", len(questions)) as advance:
        for question in questions:
            groundings.append(ground(question, knowledge))
            advance(1)
    cache.store_bytes("groundings", key, as_json.dump_json(groundings))
    return groundings
