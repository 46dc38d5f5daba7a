"""A model's mistakes on multiple-choice questions, put right by the default method and by MEND.

    python -m benchmarks.questions google/flan-t5-base DATA WORK

DATA is a folder with CommonsenseQA's dev_rand_split.jsonl and train_rand_split.jsonl.gz. The mistakes are drawn at
random from the first, whose other questions are tests alone. The editor is trained on the second, unless WORK has one.
"""

import argparse
import json
import random
from itertools import islice
from pathlib import Path

from benchmarks.harness import compile_spec, run
from cskspec.engine.hardware import pick_device
from cskspec.engine.model import load_model
from cskspec.prompts.encoder import Encoder
from cskspec.questions import read_questions
from cskspec.score.judge import Judge
from cskspec.solve.mend.examples import rewordings_of
from cskspec.spec import Task
from cskspec.storage.checkpoint import locate

REWORDINGS = 3  # of each mistake


def mistakes_of(name, questions, count):
    model = load_model(locate(name), pick_device())
    encoder = Encoder(model)
    judge = Judge(model.exact, encoder)
    wrong = (each for each in questions if not judge.answers(encoder.cases([each.to_entry(Task())]))[0].right)
    return list(islice(wrong, count))


def reworded(question, draws):
    texts = sorted(set(rewordings_of(question.to_entry(Task()))) - {question.text})
    chosen = draws.sample(texts, min(REWORDINGS, len(texts)))
    return [{"prompt": text, "choices": question.choices, "answer": question.answers} for text in chosen]


def accuracies(rows):
    return [100 * sum(row[when]["right"] for row in rows) / max(1, len(rows)) for when in ("before", "after")]


def figures(report, new_wordings):
    tests = [row for row in report["entries"] if row["held_out"]]
    worded, others = ([row for row in tests if (row["text"] in new_wordings) == flag] for flag in (True, False))
    (before, after), (worded_before, worded_after) = accuracies(others), accuracies(worded)
    return {
        "efficacy, % (target: 100)": f"{100 * report['metrics']['efficacy']:.0f}",
        f"accuracy on {len(others):,} others, %": f"{before:.2f} -> {after:.2f}",
        "its change (target: -0.1 or more)": f"{after - before:+.2f}",
        "changed answers": sum(row["before"]["text"] != row["after"]["text"] for row in others),
        f"accuracy on {len(worded)} rewordings, %": f"{worded_before:.0f} -> {worded_after:.0f}",
        "spillover, %": f"{100 * report['metrics']['spillover']:.1f}",
        "perplexity rise, %": f"{100 * report['metrics']['perplexity_rise']:.2f}",
        "gates passed": report["passed"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--mistakes", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="of the draw of mistakes")
    parser.add_argument("--steps", type=int, default=500, help="of the editor's training")
    parser.add_argument("--methods", nargs="+", choices=["default", "mend"], default=["default", "mend"])
    options = parser.parse_args()

    draws, questions = random.Random(options.seed), read_questions(options.data / "dev_rand_split.jsonl")
    mistakes = mistakes_of(options.model, draws.sample(questions, len(questions)), options.mistakes)
    wordings = [row for question in mistakes for row in reworded(question, draws)]
    others = [question.to_row() for question in questions if question not in mistakes]
    sections = {"fix": [question.to_row() for question in mistakes], "test": others + wordings}

    editor, columns = options.work.resolve() / "editor.safetensors", {}
    for method in options.methods:
        if method == "mend" and not editor.exists():
            training = options.data / "train_rand_split.jsonl.gz"
            run("mend", options.model, training, "-o", editor, "--steps", options.steps, "--edits", options.mistakes)
        settings = {"edit": {"method": "mend", "editor": str(editor)}} if method == "mend" else {}
        result, report = compile_spec(options.work / method, options.model, sections, **settings)
        columns[method] = figures(report, {row["prompt"] for row in wordings}) | {"seconds": round(result.seconds)}

    (options.work / "figures.json").write_text(json.dumps(columns, indent=1))
    print(f"{'':40}", *(f"{method:>16}" for method in columns))
    for name in next(iter(columns.values())):
        print(f"{name:40}", *(f"{column[name]!s:>16}" for column in columns.values()))


if __name__ == "__main__":
    main()
