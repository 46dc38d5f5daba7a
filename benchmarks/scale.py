"""Time and peak memory of a whole compile as the edits grow, on statements of everyday words put together at random.

python -m benchmarks.scale MODEL WORK 1000 10000 [--edit '{method: memit_csk}']
"""

import argparse
import random
from pathlib import Path

import yaml

from benchmarks.harness import PlainModel, compile_spec
from cskspec.english import common_words, substitute
from cskspec.spec.entry import ROLES, Span


def statements(count):
    draws, found = random.Random(0), {}
    while len(found) < count:
        text, roles = "Dog bites man", dict(zip(ROLES, (Span(0, 3), Span(4, 9), Span(10, 13)), strict=True))
        for role in ROLES:
            text, roles = substitute(text, roles, role, draws.choice(common_words(role)))
        found[text] = {"statement": text, **{role: text[slice(*span)] for role, span in roles.items()}}
    return list(found.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="made by `cskspec finetune`")
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("counts", type=int, nargs="+")
    parser.add_argument("--edit", type=yaml.safe_load, default={}, help="the spec's `edit` section")
    options = parser.parse_args()

    rows = statements(max(options.counts))
    answers = PlainModel(options.model).says_true([row["statement"] for row in rows])
    rows = [row | {"label": not answer} for row, answer in zip(rows, answers, strict=True)]
    for count in options.counts:
        run, report = compile_spec(options.work / str(count), options.model, {"fix": rows[:count]}, edit=options.edit)
        print(f"{count} edits: {run.seconds:.0f} s, {run.peak_gigabytes:.1f} GB; {report['seconds']}")


if __name__ == "__main__":
    main()
