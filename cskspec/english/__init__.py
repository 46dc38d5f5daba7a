"""What the compiler knows of English: roles, related words and rewordings, from dictionaries and rules alone."""

from cskspec.english.forms import lemma
from cskspec.english.rewording import rewordings
from cskspec.english.roles import content_words, find_roles, with_roles
from cskspec.english.substitution import substitute
from cskspec.english.supply import common_words, siblings, synonyms
from cskspec.english.usage import is_fit_to_show

__all__ = [
    "common_words",
    "content_words",
    "find_roles",
    "is_fit_to_show",
    "lemma",
    "rewordings",
    "siblings",
    "substitute",
    "synonyms",
    "with_roles",
]
