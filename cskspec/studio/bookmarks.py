"""`bookmarks.json`. It is read again for each change, so two studios may share it, for the same data or not."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.questions import Question
from cskspec.spec.files import read_text
from cskspec.storage.files import replacing, sole_writer

FORMAT_VERSION: Literal[1] = 1


class Bookmark(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    id: str
    source: str  # the id of the question in the data, which the user may have edited
    text: str
    choices: tuple[str, ...]
    answer: str

    @classmethod
    def of(cls, question: Question, source: Question) -> "Bookmark":
        return cls(
            id=question.id, source=source.id, text=question.text, choices=question.choices, answer=question.answers[0]
        )

    def question(self, source: Question) -> Question:
        """An id leaves out the order of the choices, which may be all that the user changed."""
        is_unedited = (self.id, self.choices) == (source.id, source.choices)
        return source if is_unedited else source.edited(self.text, self.choices, self.answer)


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    version: Literal[1]
    bookmarks: list[Bookmark]


class Bookmarks:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "bookmarks.json"

    def read(self) -> list[Bookmark]:
        """Oldest first. A file that cannot be understood is an error, and so is never written over."""
        place = Location(str(self._path))
        if self._path.is_symlink():  # as a folder from someone else's repository may have
            hint = "Put the file itself there, or name its folder with --folder."
            raise SpecError(Diagnostic("bookmarks-linked", "this is a link, which may lead anywhere", hint, place))
        if not self._path.exists():
            return []
        try:
            return _File.model_validate_json(read_text(self._path, place)).bookmarks
        except ValidationError as error:
            problems = {".".join(map(str, problem["loc"])): problem["msg"] for problem in error.errors()}
        if "version" in problems:
            message = f"these bookmarks are not in format {FORMAT_VERSION}"
            hint = "Use the release of cskspec that wrote them, or another --folder."
            raise SpecError(Diagnostic("bookmarks-version", message, hint, place))
        key, problem = next(iter(problems.items()))
        message = f"these bookmarks cannot be read: {problem}" + (f", at {key}" if key else "")
        raise SpecError(Diagnostic("bookmarks-damaged", message, "Mend the file, or move it away.", place))

    def add(self, added: Iterable[Bookmark]) -> None:
        self._change(lambda present: list({bookmark.id: bookmark for bookmark in (*present, *added)}.values()))

    def remove(self, ids: Collection[str]) -> None:
        self._change(lambda present: [bookmark for bookmark in present if bookmark.id not in ids])

    def _change(self, changed: Callable[[list[Bookmark]], list[Bookmark]]) -> None:
        with sole_writer(self._path.parent), replacing(self._path) as temporary:
            content = _File(version=FORMAT_VERSION, bookmarks=changed(self.read()))
            temporary.write_bytes(f"{content.model_dump_json(indent=2)}\n".encode())
