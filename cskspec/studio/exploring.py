"""The calls behind the global, subset and instance views. They pick from the analysis, and compute nothing."""

from cskspec.analysis import Analysis, Subsets
from cskspec.questions import TAGS
from cskspec.studio import queries
from cskspec.studio.selection import select
from cskspec.studio.session import Session

Reply = dict[str, object]


def about(session: Session, query: queries.Query) -> Reply:
    base = session.base
    return {
        "model": base.model_name,
        "data": base.data_name,
        "knowledge": base.knowledge_name,
        "count": len(base.questions),
        "only_statements": all(question.kind == "statement" for question in base.questions),
        "warnings": base.warnings,
        "relations": [bar.name for bar in base.relations() if bar.name],
        "relation_of": [grounding.relation for grounding in base.groundings],
        "tags": TAGS,
        "max_clusters": queries.MAX_CLUSTERS,
        "has_editor": session.editor is not None,
    }


def status(session: Session, query: queries.OfModel) -> Reply:
    """What changes by itself. The page asks every second."""
    job = session.job
    compiling = job.progress() if job else None  # read first, so that an end comes with its patch or its problems
    return {
        "explained": len(session.base.questions) - len(session.analysis(query).unexplained()),
        "provisional": session.base.is_compiling,
        "paused": session.attributor.is_paused,
        "problems": session.attributor.problems,
        "tasks": list(session.tasks.open),
        "patch": session.patched and session.patched.patch,
        "compiling": compiling,
        "compile_problems": job.problems if job else (),
    }


def pause(session: Session, query: queries.Pausing) -> None:
    session.attributor.pause(query.paused)


def points(session: Session, query: queries.Projection) -> Reply:
    analysis = session.analysis(query)
    with session.attributor.held():
        layout = analysis.layout(query.by, query.transformed, wait=False)
        alignment = analysis.alignment() if query.transformed else None
    return {
        "stem": layout.stems,
        "target": layout.targets,
        "provisional": layout.provisional,
        "right": [answer.right for answer in analysis.answers],
        "alignment": alignment,
    }


def neighbours(session: Session, query: queries.Point) -> list[Reply]:
    """The question itself, then the nearest."""
    analysis = session.analysis(query)
    return [row(session, analysis, query.index)] + [
        row(session, analysis, index) for index in analysis.neighbours(query.index, query.side)
    ]


def selection(session: Session, query: queries.Selecting) -> Reply:
    analysis = session.analysis(query)
    chosen = select(analysis, query.filters, changes := session.changes())
    session.attributor.focus(analysis, [*chosen.listed, *chosen.counted])
    return {
        "selected": chosen.selected,
        "listed": chosen.listed,
        "mistakes": [index for index in chosen.listed if not analysis.answers[index].right],
        "relations": [
            {"name": bar.name or "", "count": bar.count, "right": bar.right} for bar in analysis.relations(chosen.found)
        ],
        "summary": analysis.summary(chosen.counted),
        "histogram": analysis.summary(chosen.charted),
        "changes": len(changes),
    }


def subsets(session: Session, query: queries.Clustering) -> Subsets:
    analysis = session.analysis(query)
    return analysis.subsets(select(analysis, query.filters, session.changes()).selected, query.clusters)


def rows(session: Session, query: queries.Listing) -> list[Reply]:
    return [row(session, session.analysis(query), index) for index in query.indices]


def row(session: Session, analysis: Analysis, index: int) -> Reply:
    question = session.question(index)
    answer = analysis.answers[index]
    return {
        "index": index,
        "id": question.id,
        "text": question.text,
        "wanted": question.answers[0],
        "target": analysis.groundings[index].target,
        "relation": analysis.groundings[index].relation,
        "said": question.choices[answer.choice],
        "right": answer.right,
    }


def instance(session: Session, query: queries.Opening) -> Reply:
    """One question in full, as it is in the data or as the user has edited it."""
    analysis, question = session.analysis(query), session.question(query.index, query.edited)
    with session.attributor.held():
        if query.explain and not query.edited:
            analysis.explain([query.index])
        found = analysis.probe(question, query.explain) if query.edited else analysis.instance(query.index)
    other = session.patched if analysis is session.base else session.base
    return {
        "index": query.index,
        "id": question.id,
        "kind": question.kind,
        "text": question.text,
        "choices": question.choices,
        "answers": question.answers,
        "grounding": found.grounding,
        "answer": found.answer,
        "explanation": found.explanation,
        "matches": analysis.matches(query.search, query.index) if query.search.strip() and not query.edited else (),
        "unedited": row(session, analysis, query.index) if query.edited else None,
        "other_model": row(session, other, query.index) if other and not query.edited else None,
    }


CALLS = (about, status, pause, points, neighbours, selection, subsets, rows, instance)
