"""Stack patches of CounterFact edits through the command line, and count each one's edits in the applied model.

python -m benchmarks.stacking MODEL DATA WORK [--patches 10] [--edits 50]
"""

import argparse
import json
import shutil
import sys
from pathlib import Path

import torch
import yaml

from benchmarks.harness import PlainModel, compile_spec, remembered, run


def edits(path):
    """Each prompt once, since a later patch that gives it another answer would overturn it on purpose."""
    found = {}
    for record in json.loads(path.read_text()):
        edit = record["requested_rewrite"]
        prompt = edit["prompt"].replace("{}", edit["subject"])
        found.setdefault(prompt, {"prompt": prompt, "subject": edit["subject"], "answer": edit["target_new"]["str"]})
    return list(found.values())


def is_in_place(model, edit):
    """Whether greedy decoding gives every token of the answer."""
    start = len(model.tokenizer.encode(edit["prompt"]))
    tokens = torch.tensor(model.tokenizer.encode(f"{edit['prompt']} {edit['answer']}"))
    likeliest = model.network(tokens[None], use_cache=False).logits[0].argmax(-1)
    return torch.equal(likeliest[start - 1 : -1], tokens[start:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path, help="the folder that holds editing/ and text/")
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("--patches", type=int, default=10)
    parser.add_argument("--edits", type=int, default=50, help="in each patch")
    parser.add_argument("--edit", type=yaml.safe_load, default={}, help="each spec's `edit` section")
    parser.add_argument("--require", type=yaml.safe_load, default={}, help="each spec's `require` section")
    options = parser.parse_args()

    work = options.work.resolve() / Path(options.model).name / "stack"
    rows = edits(options.data / "editing" / "counterfact_rome.json")
    if len(rows) < options.patches * options.edits:
        parser.error(f"the data has only {len(rows)} edits")
    parts = [rows[number * options.edits :][: options.edits] for number in range(options.patches)]
    usual = {"task": {"chat": False}, "edit": options.edit}
    patches, results = [], []
    for number, part in enumerate(parts, 1):
        # The first patch has nothing to keep, and a written gate must have something to measure.
        require = {gate: limit for gate, limit in options.require.items() if patches or gate != "kept"}
        sections = usual | {"base": patches, "require": require}
        result, report = compile_spec(work / str(number), options.model, {"fix": part}, **sections)
        if not report["passed"]:
            sys.exit(f"Patch {number} failed a gate, so nothing can be stacked on it. See --require.")
        patches.append(str(work / str(number) / report["patch"]))
        results.append((result, report))

    shutil.rmtree(work / "applied", ignore_errors=True)
    if status := run("apply", *patches, "--model", options.model, "-o", work / "applied").status:
        sys.exit(status)
    model = PlainModel(work / "applied")
    in_place = [sum(is_in_place(model, edit) for edit in part) for part in parts]
    print("| Patch | Compile | Rank | Spillover | Perplexity rise | In place at the end |\n" + "| --- " * 6 + "|")
    for number, ((result, report), count) in enumerate(zip(results, in_place, strict=True), 1):
        effects = " | ".join(f"{report['metrics'][name]:.1%}" for name in ("spillover", "perplexity_rise"))
        print(f"| {number} | {result.seconds:.0f} s | {report['rank']} | {effects} | {count} of {options.edits} |")
    print(f"{in_place[0] / options.edits:.1%} of the first patch's edits are in place; the target is 99%.")
    # Each patch's own gate sees only its step.
    text = options.data / "text" / "wikitext2_raw_test.txt"
    before = remembered(work.parent / "perplexity.json", lambda: PlainModel(options.model).perplexity(text))
    print(f"Over the whole stack, perplexity on the text file rose by {model.perplexity(text) / before - 1:.2%}.")


if __name__ == "__main__":
    main()
