"""What the page may ask. Each is checked as it arrives."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from cskspec.errors import Diagnostic, SpecError
from cskspec.questions.reader import MAX_QUESTIONS

MAX_CLUSTERS = 8

Index = Annotated[int, Field(ge=0)]  # a question's place in the data
Indices = Annotated[list[Index], Field(max_length=MAX_QUESTIONS)]
ClusterCount = Annotated[int, Field(ge=1, le=MAX_CLUSTERS)]


def bad_request(message: str) -> SpecError:
    return SpecError(Diagnostic("bad-request", message, "Load the studio's page again."))


class Query(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class OfModel(Query):
    model: Literal["base", "patched"] = "base"


class Projection(OfModel):
    by: Literal["plain", "correctness", "relation"] = "plain"
    transformed: bool = False


class Point(OfModel):
    index: Index
    side: Literal["stem", "target"]


class Filters(Query):
    """A question is listed if it passes them all."""

    lasso: Indices | None = None
    search: str = ""
    changed: bool = False  # by the patch
    relation: str | None = None  # "" for the questions that have none
    cluster: Indices | None = None
    right: bool | None = None
    hit: bool | None = None
    concept: str | None = None  # a model concept


class Selecting(OfModel):
    filters: Filters = Filters()


class Clustering(Selecting):
    clusters: tuple[ClusterCount, ClusterCount, ClusterCount] = (4, 4, 4)  # of question concepts, stems and answers


class Listing(OfModel):
    indices: Indices


class Rewording(Query):
    """A question as the user has edited it."""

    text: str
    choices: list[str]
    answer: str


class Opening(OfModel):
    index: Index
    edited: Rewording | None = None
    explain: bool = False  # wait for the attributions
    search: str = ""


class Pausing(Query):
    paused: bool


class Marking(Query):
    indices: Indices
    edited: Rewording | None = None  # in the place of those questions


class Unmarking(Query):
    ids: list[str]


class Settings(Query):
    method: Literal["refined", "memit_csk", "finetune", "mend"] = "refined"
    scope: Literal["narrow", "wide"] = "narrow"
