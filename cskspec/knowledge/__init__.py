"""A knowledge base on disk: its concepts in a text, the paths between them, and their vectors. Imports no torch."""

from cskspec.knowledge.graph import Concept, Knowledge, open_knowledge
from cskspec.knowledge.mentions import Mention, find_mentions, find_phrase
from cskspec.knowledge.numberbatch import read_numberbatch
from cskspec.knowledge.routes import Route, find_routes
from cskspec.knowledge.terms import term
from cskspec.knowledge.triples import Triple

__all__ = [
    "Concept",
    "Knowledge",
    "Mention",
    "Route",
    "Triple",
    "find_mentions",
    "find_phrase",
    "find_routes",
    "open_knowledge",
    "read_numberbatch",
    "term",
]
