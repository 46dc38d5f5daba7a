"""One model on one file of questions. Each part is computed when it is first asked for, by any thread."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal, Self

import numpy as np

from cskspec.analysis.alignment import Alignment, map_stems, score_map
from cskspec.analysis.answers import Answer, answer_from
from cskspec.analysis.clusters import cluster
from cskspec.analysis.drafting import DraftSpec, draft_spec
from cskspec.analysis.explanations import Explanation, explanation_from
from cskspec.analysis.geometry import nearest, standardised
from cskspec.analysis.layout import Layout, Supervision, lay_out, sketch
from cskspec.analysis.material import ROWS, Material, Row, distinct_texts
from cskspec.analysis.reducer import Reducer
from cskspec.analysis.remembering import Array, Memo
from cskspec.analysis.respondent import Respondent
from cskspec.analysis.summaries import (
    Cluster,
    RelationBar,
    Subsets,
    Summary,
    labels_of,
    links,
    relation_bars,
    summarise,
)
from cskspec.progress import track
from cskspec.questions import Grounding, Question, ground
from cskspec.spec import Edit
from cskspec.spec.entry import Span
from cskspec.spec.program import invisible_characters

Selection = Sequence[int] | None  # indices of questions; None is all of them
Side = Literal["stem", "target"]


@dataclass(frozen=True, slots=True)
class Instance:
    question: Question
    grounding: Grounding
    answer: Answer
    explanation: Explanation | None


class Analysis:
    """Made by `cskspec.analyse`. `questions`, `groundings`, `answers` and `explanations` are parallel lists."""

    def __init__(self, material: Material, respondent: Respondent, reducer: Reducer, patch: Path | None = None) -> None:
        self._material, self._respondent, self._reducer, self._memo = material, respondent, reducer, Memo()
        self.checkpoint, self.patch = respondent.queue.checkpoint, patch
        self.model_name = self.checkpoint.name
        self.data_name = material.data.name
        self.knowledge_name = material.knowledge_file.name if material.knowledge_file else None
        self.questions, self.groundings = material.questions, material.groundings
        self.warnings = list(invisible_characters(material.entries))
        self.index_of = {question.id: index for index, question in enumerate(self.questions)}
        self.answers = list(map(answer_from, self.questions, respondent.all_scores(material.entries)))
        self.explanations: list[Explanation | None] = [
            None if (values := respondent.stored_word_values(entry)) is None else self._explanation(index, values)
            for index, entry in enumerate(material.entries)
        ]
        self._right = np.array([answer.right for answer in self.answers])
        self._relations = [grounding.relation for grounding in self.groundings]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the model and the knowledge base, which the analyses of its patches share."""
        self._respondent.queue.close()
        self._material.close()
        self._reducer.close()

    def prepare(self) -> None:
        """Load now what the first selection, probe and search would wait for."""
        self._material.meanings()
        self.probe(self.questions[0])
        self._material.search()

    def patched(self, patch: str | PathLike[str]) -> "Analysis":
        """The same questions, put to the base model with this patch."""
        return Analysis(self._material, self._respondent.patched(Path(patch)), self._reducer, Path(patch))

    def changes(self, other: "Analysis") -> list[int]:
        """The questions on which two analyses of the same file choose differently."""
        pairs = zip(self.answers, other.answers, strict=True)
        return [index for index, (ours, theirs) in enumerate(pairs) if ours.choice != theirs.choice]

    @property
    def is_compiling(self) -> bool:
        """Whether UMAP is still being compiled, which takes over a minute on a new install."""
        return self._reducer.is_compiling

    def layout(self, by: Supervision = "plain", transformed: bool = False, *, wait: bool = True) -> Layout:
        """`transformed` shows the stems under the map of `alignment`, if there were enough right answers for one.

        Without `wait`, the layout is a provisional one while UMAP is being compiled.
        """
        embeddings, mapped = self._embeddings(), self._mapped() if transformed else None
        stems, targets = embeddings["stem"] if mapped is None else mapped[0], embeddings["target"]
        if self.is_compiling and not wait:
            return self._memo.get(("sketch", transformed), lambda: sketch(stems, targets))

        def project() -> Layout:
            labels: dict[Supervision, Sequence[Hashable]] = {
                "plain": [None] * len(self.questions),
                "correctness": self._right.tolist(),
                "relation": self._relations,
            }
            return lay_out(self._reducer, stems, targets, labels[by])

        return self._memo.get(("layout", by, transformed), project)

    def alignment(self) -> Alignment:
        return score_map(self._mapped(), self._embeddings()["target"], self._right, self._relations)

    def neighbours(self, index: int, side: Side = "stem", count: int = 5) -> list[int]:
        vectors = self._embeddings()[side]
        closest, _ = nearest(vectors[[index]], vectors, min(count + 1, len(vectors)))
        return [other for other in closest[0].tolist() if other != index][:count]

    def relations(self, selection: Selection = None) -> list[RelationBar]:
        return relation_bars(self._members(selection), self.groundings, self.answers)

    def summary(self, selection: Selection = None) -> Summary:
        return summarise(self._members(selection), self.answers, self.explanations)

    def subsets(self, selection: Selection = None, clusters: int | tuple[int, int, int] = 3) -> Subsets:
        """`clusters` is one count, or one each for question concepts, stems and targets."""
        counts = (clusters,) * len(ROWS) if isinstance(clusters, int) else clusters
        members, (vectors, places) = self._members(selection), self._material.meanings()
        labels = [cluster(vectors, places[row][members], n).tolist() for row, n in zip(ROWS, counts, strict=True)]
        concepts, stems, targets = (self._clusters(row, members, own) for row, own in zip(ROWS, labels, strict=True))
        return Subsets(concepts, stems, targets, links(*labels[:2]), links(*labels[1:]), self.summary(members))

    def search(self, query: str) -> list[int]:
        """The questions with these words or patterns, such as `many NOUN`, in their text or choices."""
        return self._material.search().find(query)

    def matches(self, query: str, index: int) -> list[Span]:
        return self._material.search().spans(query, index)

    def unexplained(self) -> list[int]:
        return [index for index, explanation in enumerate(self.explanations) if explanation is None]

    def explain(self, selection: Selection = None) -> list[Explanation]:
        """Compute the attributions that are missing, in the order given. Each is stored as soon as it is done."""
        members, explanations = self._members(selection), []
        with track("Attributing" if len(members) > 1 else None, len(members)) as advance:
            for index in members:
                if (explanation := self.explanations[index]) is None:
                    values = self._respondent.word_values(self._material.entries[index])
                    explanation = self.explanations[index] = self._explanation(index, values)
                explanations.append(explanation)
                advance(1)
        return explanations

    def instance(self, index: int) -> Instance:
        return Instance(self.questions[index], self.groundings[index], self.answers[index], self.explanations[index])

    def probe(self, question: Question, explain: bool = False) -> Instance:
        """Run any question, such as one that `Question.edited` gave."""
        entry = self._material.entry(question)
        answer = answer_from(question, *self._respondent.scores([entry]))
        grounding, explanation = ground(question, self._material.knowledge), None
        if explain:
            explanation = explanation_from(question.text, grounding, answer.choice, self._respondent.word_values(entry))
        return Instance(question, grounding, answer, explanation)

    def draft(
        self,
        fix: Sequence[Question],
        folder: str | PathLike[str],
        keep: Sequence[Question] = (),
        test: Sequence[Question] | None = None,
        edit: Edit | None = None,
    ) -> DraftSpec:
        """A spec, for `folder`, that demands the right answers. By default all the other questions are its tests."""
        test = self.questions if test is None else test
        return draft_spec(self._material, self.checkpoint, Path(folder), fix, keep, test, edit or Edit())

    def _members(self, selection: Selection) -> list[int]:
        return list(range(len(self.questions)) if selection is None else selection)

    def _explanation(self, index: int, values: Array) -> Explanation:
        return explanation_from(self.questions[index].text, self.groundings[index], self.answers[index].choice, values)

    def _clusters(self, row: Row, members: list[int], labels: list[int]) -> list[Cluster]:
        groups: list[list[int]] = [[] for _ in set(labels)]
        for index, label in zip(members, labels, strict=True):
            groups[label].append(index)
        concepts = self._material.concepts[row]
        names = labels_of([[concepts[index] for index in group] for group in groups])
        return [Cluster(name, group, self.summary(group)) for name, group in zip(names, groups, strict=True)]

    def _embeddings(self) -> dict[Side, Array]:
        """A stem is read without its choices, or it would hold its answer."""

        def embed() -> dict[Side, Array]:
            texts, (stems, targets) = distinct_texts(self._material.texts["stem"], self._material.texts["target"])
            states = self._respondent.embeddings(texts)
            return {"stem": standardised(states[stems]), "target": standardised(states[targets])}

        return self._memo.get("embeddings", embed)

    def _mapped(self) -> Array | None:
        sides, texts = self._embeddings(), self._material.texts["stem"]
        return self._memo.get("mapped", lambda: map_stems(sides["stem"], sides["target"], self._right, texts))
