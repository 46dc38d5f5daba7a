"""Fix a fine-tuned model's mistakes on PEP3k or 20Q, then score the applied model with plain transformers.

python -m benchmarks.plausibility MODEL DATA WORK [--set pep3k/inf2.json] [--edit '{method: memit_csk}'] ...
"""

import argparse
import json
import shutil
from functools import cache
from pathlib import Path
from statistics import mean

import yaml

from benchmarks.harness import PlainModel, compile_spec, remembered, run

PROBE_KINDS = {  # and what each is right to say
    "unaffected_neighborhood_subject": "as before",
    "unaffected_neighborhood_object": "as before",
    "affected_neighborhood_subject": "the label",
    "affected_neighborhood_verb": "the label",
    "affected_neighborhood_object": "the label",
    "affected_paraphrase": "the label",
    "affected_reasoning": "true",
}


def read_rows(path):
    rows = json.loads(path.read_text())
    return [row | {"label": str(row["label"]).strip() in ("1", "True")} for row in rows]


def as_entry(row):
    return {"statement": row["prompt"], **{name: row[name] for name in ("label", "subject", "verb", "object")}}


def weighted_f1(labels, answers):
    def f1(label):
        hits = sum(wanted == said == label for wanted, said in zip(labels, answers, strict=True))
        return 2 * hits / (labels.count(label) + answers.count(label))

    return sum(labels.count(label) * f1(label) for label in (True, False)) / len(labels)


def probe_scores(rows, before, after):
    """`before` and `after` map each statement to the model's answer."""
    scores = {"efficacy": mean(after[row["prompt"]] == row["label"] for row in rows)}
    for kind, rule in PROBE_KINDS.items():
        scores[kind] = mean(
            after[text] == {"as before": before[text], "the label": row["label"], "true": True}[rule]
            for row in rows
            for text in row[kind]
        )
    return scores | {"overall": mean(scores.values())}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="the folder that holds plausibility/ and text/")
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("--set", default="pep3k/inf2.json", help="with probe.json, the probe is scored")
    parser.add_argument("--edit", type=yaml.safe_load, default={}, help="the spec's `edit` section")
    parser.add_argument("--require", type=yaml.safe_load, default={}, help="the spec's `require` section")
    parser.add_argument("--keep", help="a set whose statements go under `keep`, without their labels")
    parser.add_argument("--whole", action="store_true", help="put every row under `fix`, not only the mistakes")
    parser.add_argument("--no-text", action="store_true", help="skip perplexity")
    options = parser.parse_args()

    sets, work = options.data / "plausibility", options.work / options.model.name
    rows = read_rows(sets / options.set)
    is_probe = "affected_paraphrase" in rows[0]
    texts = [row["prompt"] for row in rows] + [
        text for row in rows for kind in PROBE_KINDS for text in row.get(kind, ())
    ]
    base = cache(lambda: PlainModel(options.model))
    before = remembered(work / options.set, lambda: dict(zip(texts, base().says_true(texts), strict=True)))

    # The probe is made of a larger model's mistakes. All its rows go under `fix`, as in the paper.
    given = [row for row in rows if options.whole or is_probe or before[row["prompt"]] != row["label"]]
    if (token := options.edit.get("token")) in ("subject", "verb", "object"):
        given = [row for row in given if row[token]]
    sections = {"fix": list(map(as_entry, given))}
    if options.keep:
        sections["keep"] = [{"statement": row["prompt"]} for row in read_rows(sets / options.keep)]
    compiled, report = compile_spec(work / "build", options.model, sections, edit=options.edit, require=options.require)

    shutil.rmtree(work / "applied", ignore_errors=True)
    run("apply", work / "build" / report["patch"], "--model", options.model, "-o", work / "applied", "--force")
    applied = PlainModel(work / "applied")
    after = dict(zip(texts, applied.says_true(texts), strict=True))

    labels, was, now = zip(*((row["label"], before[row["prompt"]], after[row["prompt"]]) for row in rows), strict=True)
    figures = {
        "efficacy": mean(new == label for label, old, new in zip(labels, was, now, strict=True) if old != label),
        "relapse": mean(new != label for label, old, new in zip(labels, was, now, strict=True) if old == label),
        "F1 before": weighted_f1(labels, was),
        "F1": weighted_f1(labels, now),
    }
    if is_probe:
        figures = probe_scores(rows, before, after)
    if not options.no_text:
        text = options.data / "text" / "wikitext2_raw_test.txt"
        figures["perplexity rise"] = (
            applied.perplexity(text) / remembered(work / "perplexity.json", lambda: base().perplexity(text)) - 1
        )

    said = {row["text"]: row["after"]["text"] == "True" for row in report["entries"]}
    agreeing = [said[text.strip()] == answer for text, answer in after.items() if text.strip() in said]
    print(f"{options.model.name}, {options.set}, {options.edit}: {len(given)} entries, rank {report['rank']}")
    print(f"  {compiled.seconds:.1f} s, {compiled.peak_gigabytes:.1f} GB, exit {compiled.status}; {report['seconds']}")
    print(f"  plain transformers agrees with the report on {sum(agreeing)} of {len(agreeing)} rows")
    print("  " + ", ".join(f"{name} {100 * value:.2f}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
