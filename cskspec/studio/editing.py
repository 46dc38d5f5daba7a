"""The calls behind the editing view: bookmarks, the spec that they make, and its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cskspec.analysis import Analysis, DraftSpec, Instance
from cskspec.analysis.drafting import path_from
from cskspec.errors import Diagnostic, SpecError
from cskspec.questions import Question
from cskspec.report import wording
from cskspec.report.record import Report
from cskspec.spec import GATES, Edit
from cskspec.studio import queries, specs
from cskspec.studio.bookmarks import Bookmark
from cskspec.studio.exploring import Reply, row
from cskspec.studio.session import Session


@dataclass(frozen=True)
class Marked:
    bookmark: Bookmark
    index: int  # of its source
    question: Question


def marks(session: Session, query: queries.Query) -> list[str]:
    """The ids of the bookmarks that belong to this data."""
    return [marked.bookmark.id for marked in _marked(session)]


def mark(session: Session, query: queries.Marking) -> list[str]:
    pairs = [(session.question(index, query.edited), session.question(index)) for index in query.indices]
    session.bookmarks.add([Bookmark.of(question, source) for question, source in pairs])
    return marks(session, query)


def unmark(session: Session, query: queries.Unmarking) -> list[str]:
    session.bookmarks.remove(set(query.ids))
    return marks(session, query)


def bookmarks(session: Session, query: queries.Query) -> list[Reply]:
    def said(found: Instance) -> Reply:
        return {"said": found.question.choices[found.answer.choice], "right": found.answer.right}

    def described(marked: Marked) -> Reply:
        base = _asked(session.base, marked.question)
        return {
            **dict(marked.bookmark),
            "index": marked.index,
            "edited": marked.question is not session.base.questions[marked.index],
            "relation": base.grounding.relation,
            "base": said(base),
            "patched": session.patched and said(_asked(session.patched, marked.question)),
        }

    return list(map(described, _marked(session)))


def spec(session: Session, query: queries.Settings) -> Reply:
    draft, folder = specs.place(_drafter(session, query, _marked(session)), session.folder)
    is_compiled = session.compiled is not None and session.compiled.spec.parent == folder
    return {"text": draft.text, "path": folder / "spec.yaml", "saved": folder.exists(), "compiled": is_compiled}


def save(session: Session, query: queries.Settings) -> None:
    specs.save(_drafter(session, query, _marked(session)), session.folder)


def compile(session: Session, query: queries.Settings) -> None:
    marked = _marked(session)
    path = specs.save(_drafter(session, query, marked), session.folder)
    session.start_compile(path, frozenset(each.question.id for each in marked))


def stop(session: Session, query: queries.Query) -> None:
    if session.job:
        session.job.tasks.stop()


def outcome(session: Session, query: queries.Query) -> Reply:
    """The verdict, and what the patch did to the questions that its spec did not ask for."""
    base, patched, compiled = session.base, session.analysis(queries.OfModel(model="patched")), session.compiled
    given = compiled.given if compiled else frozenset()
    others = [index for index, question in enumerate(base.questions) if question.id not in given]
    changed = sorted(set(session.changes()).intersection(others))
    return {
        "patch": patched.patch,
        "verdict": compiled and _verdict(compiled.report),
        "others": {"count": len(others), "before": base.summary(others).right, "after": patched.summary(others).right},
        "changes": [{"before": row(session, base, index), "after": row(session, patched, index)} for index in changed],
    }


def _verdict(report: Report) -> Reply:
    gates = [
        {
            "name": gate.name,
            "meaning": GATES[gate.name].meaning,
            "status": wording.gate_status(gate),
            "value": wording.gate_value(gate),
            "counts": wording.gate_counts(gate),
            "limit": wording.gate_limit(gate),
        }
        for gate in report.gates
    ]
    return {
        "passed": report.passed,
        "title": wording.verdict(report),
        "summary": wording.summary(report),
        "patch": f"{wording.patch_summary(report)}, in {wording.duration(report.seconds['total'])}",
        "gates": gates,
        "heeds_keep": report.method != "mend",
        "advice": report.advice,
        "warnings": report.warnings,
    }


def _marked(session: Session) -> list[Marked]:
    """Bookmarks of other data stay in the file, and out of sight."""
    base = session.base
    placed = ((bookmark, base.index_of.get(bookmark.source)) for bookmark in session.bookmarks.read())
    return [Marked(each, index, each.question(base.questions[index])) for each, index in placed if index is not None]


def _asked(analysis: Analysis, question: Question) -> Instance:
    index = analysis.index_of.get(question.id)
    if index is None or analysis.questions[index].choices != question.choices:
        return analysis.probe(question)
    return analysis.instance(index)


def _drafter(session: Session, settings: queries.Settings, marked: Sequence[Marked]) -> specs.Drafter:
    """The mistakes among the bookmarks go under `fix`, and the rest under `keep`."""
    fix: list[Question] = []
    keep: list[Question] = []
    for each in marked:
        (keep if _asked(session.base, each.question).answer.right else fix).append(each.question)
    if not fix:
        hint = "Bookmark a question that the base model gets wrong."
        raise SpecError(Diagnostic("nothing-to-fix", "no bookmark is a mistake", hint))

    def draft(folder: Path) -> DraftSpec:
        edit = settings.model_dump(exclude_defaults=True)
        if session.editor and settings.method == "mend":
            edit["editor"] = path_from(folder, session.editor)
        return session.base.draft(fix, folder, keep, edit=Edit.model_validate(edit))

    return draft


CALLS = (marks, mark, unmark, bookmarks, spec, save, compile, stop, outcome)
