"""Fix a stock model's wrong facts, and count how many of its right ones break. The facts are CounterFact's true ones.

python -m benchmarks.completions MODEL DATA WORK [--edits 100] [--set counterfact_easyedit.json]
"""

import argparse
import json
import shutil
from pathlib import Path

import yaml

from benchmarks.harness import PlainModel, compile_spec, remembered, run
from cskspec.engine.hardware import pick_device
from cskspec.engine.model import load_model
from cskspec.errors import Location
from cskspec.prompts.encoder import Encoder
from cskspec.score.judge import Judge
from cskspec.spec.entry import Entry, Framing
from cskspec.storage.checkpoint import locate


def facts(path):
    """Each prompt once. Those with a subject may be edited; the others are the records' neighbourhood prompts."""
    found = {}
    for record in json.loads(path.read_text()):
        if edit := record.get("requested_rewrite"):
            prompt, subject, answer = (
                edit["prompt"].replace("{}", edit["subject"]),
                edit["subject"],
                edit["target_true"]["str"],
            )
            others = [(other, answer) for other in record["neighborhood_prompts"][:4]]
        else:
            prompt, subject, answer = record["prompt"], record["subject"], record["ground_truth"]
            others = [(record["locality_prompt"], record["locality_ground_truth"])]
        found.setdefault(prompt, {"prompt": prompt, "subject": subject, "answer": answer})
        for other, its_answer in others:
            found.setdefault(other, {"prompt": other, "answer": its_answer})
    return list(found.values())


def rightness(name, rows):
    model = load_model(locate(name), pick_device())
    encoder, framing = Encoder(model), Framing(chat=False)
    entries = [
        Entry("test", "completion", row["prompt"], Location(""), answers=(row["answer"],), framing=framing)
        for row in rows
    ]
    return [margin > 0 for margin in Judge(model.fast, encoder).margins(encoder.cases(entries))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path, help="the folder that holds editing/ and text/")
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("--set", default="counterfact_easyedit.json")
    parser.add_argument("--edits", type=int, default=100)
    parser.add_argument("--edit", type=yaml.safe_load, default={}, help="the spec's `edit` section")
    options = parser.parse_args()

    work, rows = options.work / Path(options.model).name, facts(options.data / "editing" / options.set)
    right = remembered(work / options.set, lambda: rightness(options.model, rows))
    sections = {
        "fix": [row for row, is_right in zip(rows, right, strict=True) if not is_right and "subject" in row][
            : options.edits
        ],
        "test": [row for row, is_right in zip(rows, right, strict=True) if is_right],
    }
    compiled, report = compile_spec(work / "build", options.model, sections, task={"chat": False}, edit=options.edit)

    shutil.rmtree(work / "applied", ignore_errors=True)
    run("apply", work / "build" / report["patch"], "--model", options.model, "-o", work / "applied", "--force")
    text = options.data / "text" / "wikitext2_raw_test.txt"
    before = remembered(work / "perplexity.json", lambda: PlainModel(options.model).perplexity(text))
    rise = PlainModel(work / "applied").perplexity(text) / before - 1
    print(f"{compiled.seconds:.1f} s, {compiled.peak_gigabytes:.1f} GB; {report['seconds']}")
    print(f"Perplexity on the text file rose by {rise:.2%}")


if __name__ == "__main__":
    main()
