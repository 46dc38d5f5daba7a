"""Agreement of `find_roles` with the roles marked in public data sets. Two roles agree if their last word is the same.

Usage: python benchmarks/roles.py DATA [--held-out] [--misses]
"""

import argparse
import json
import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from cskspec.english import find_roles
from cskspec.spec.entry import ROLES, Kind, Role

DEVELOPMENT = (
    "plausibility/pep3k/inf1.json",
    "plausibility/20q/inf1.json",
    "editing/counterfact_rome.json",
    "editing/zsre_mend.json",
)
HELD_OUT = ("plausibility/pep3k/inf2.json",)


def marked_entries(path: Path) -> Iterator[tuple[str, Kind, dict[Role, str]]]:
    for row in json.loads(path.read_text("utf-8")):
        if edit := row.get("requested_rewrite"):
            yield edit["prompt"].replace("{}", edit["subject"]), "completion", {"subject": edit["subject"]}
        elif "src" in row:
            yield row["src"], "question", {"subject": row["subject"]}
        else:
            yield row["prompt"], "statement", {role: row[role] for role in ROLES if row[role]}


def last_word(phrase: str) -> list[str]:
    return re.findall(r"\w+", phrase.lower())[-1:]


def measure(path: Path, show_misses: bool) -> str:
    marked: Counter[Role] = Counter()
    agreed: Counter[Role] = Counter()
    entries = list(marked_entries(path))
    started = time.perf_counter()
    for text, kind, expected in entries:
        found = {role: text[start:end] for role, (start, end) in find_roles(text, kind).items()}
        for role, phrase in expected.items():
            agrees = last_word(found.get(role, "")) == last_word(phrase)
            marked[role] += 1
            agreed[role] += agrees
            if show_misses and not agrees:
                print(f"  {text!r}: {role} is {phrase!r}, found {found.get(role)!r}")
    shares = ", ".join(f"{role} {agreed[role] / count:.1%} ({agreed[role]}/{count})" for role, count in marked.items())
    return f"{shares}; {time.perf_counter() - started:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds plausibility/ and editing/")
    parser.add_argument("--held-out", action="store_true", help="score the set that the rules were not developed on")
    parser.add_argument("--misses", action="store_true", help="print each disagreement")
    options = parser.parse_args()
    for name in HELD_OUT if options.held_out else DEVELOPMENT:
        print(f"{name}: {measure(options.data / name, options.misses)}")


if __name__ == "__main__":
    main()
