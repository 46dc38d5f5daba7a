"""For `scope: wide`: other ways to say an entry, which are taught its answer too."""

from dataclasses import replace
from itertools import zip_longest

from cskspec.english import rewordings, substitute, synonyms
from cskspec.spec.entry import Entry

REWORDINGS = 10


def variants_of(entry: Entry) -> list[Entry]:
    swapped = [
        [substitute(entry.text, entry.roles, role, word) for word in synonyms(entry.text[slice(*span)], role)]
        for role, span in entry.roles.items()
    ]
    reworded = rewordings(entry.text, entry.roles, entry.kind)[:REWORDINGS]
    wordings = {wording[0]: wording[1] for row in zip_longest(reworded, *swapped) for wording in row if wording}
    wordings.pop(entry.text, None)
    return [replace(entry, text=text, roles=roles, also=(), token=None) for text, roles in wordings.items()]
