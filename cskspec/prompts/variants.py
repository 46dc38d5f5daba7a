"""For `scope: wide`: other ways to say an entry, which are taught its answer too."""

from dataclasses import replace
from itertools import zip_longest

from cskspec.english import rewordings, substitute, synonyms
from cskspec.english.substitution import Wording
from cskspec.spec.entry import Entry, Span

REWORDINGS = 10
CLOSEST = 2  # of each role's synonyms also come in another wording, as they would in a free paraphrase


def variants_of(entry: Entry) -> list[Entry]:
    swapped = [
        [substitute(entry.text, entry.roles, role, word) for word in synonyms(entry.text[slice(*span)], role)]
        for role, span in entry.roles.items()
    ]
    reworded = rewordings(entry.text, entry.roles, entry.kind)[:REWORDINGS]
    both: list[Wording] = []
    for text, roles in (wording for row in swapped for wording in row[:CLOSEST]):
        if others := rewordings(text, roles, entry.kind):
            both.append(others[len(both) % len(others)])
    wordings = dict(wording for row in zip_longest(reworded, *swapped, both) for wording in row if wording)
    wordings.pop(entry.text, None)
    return [replace(entry, text=text, roles=roles, also=(), token=None) for text, roles in wordings.items()]


def behind(prefix: str, entry: Entry) -> Entry:
    """With `prefix` as a sentence in front of it."""
    lead = f"{prefix}. "
    roles = {role: Span(span.start + len(lead), span.end + len(lead)) for role, span in entry.roles.items()}
    return replace(entry, text=lead + entry.text, roles=roles)
