"""Each command on a small and a large input, from process start, with its peak memory.

python -m benchmarks.survey WORK [--only text patches chat] [--chat-model HuggingFaceTB/SmolLM2-135M-Instruct]
"""

import argparse
import csv
import random
import shutil
import time
from pathlib import Path

import cskspec
from benchmarks.harness import compile_spec, run
from cskspec.english import common_words

DEPARTMENTS = ("billing", "repairs", "returns", "delivery", "security", "catering", "training", "parking")


def timed(name, *arguments):
    show(name, run(*arguments, quiet=True))


def show(name, result, report=None):
    stages = {stage: round(seconds) for stage, seconds in report["seconds"].items() if seconds >= 1} if report else ""
    print(
        f"{name:52} {result.seconds:7.2f} s {result.peak_gigabytes:5.2f} GB  exit {result.status} {stages}", flush=True
    )


def triples(count):
    draws, found = random.Random(1), {}
    while len(found) < count:
        found[tuple(draws.choice(common_words(role)) for role in ("subject", "verb", "object"))] = draws.random() < 0.5
    return [(*words, str(label).lower()) for words, label in found.items()]


def text(work, _options):
    """The commands that need no model."""
    timed("init", "init", work / "new.yaml")
    for count in (10, 100_000):
        rows = triples(count)
        with (work / "rows.csv").open("w", newline="") as file:
            header = ("statement", "subject", "verb", "object", "label")
            csv.writer(file).writerows([header, *((" ".join(row[:3]), *row) for row in rows)])
        specs = {
            "inline.yaml": "model: gpt2\nfix:\n"
            + "".join('  - {{statement: "[{}] [{}] [{}]", label: {}}}\n'.format(*row) for row in rows),
            "inline.csk": 'model "gpt2"\n' + "".join("fix [{}] [{}] [{}] is {}\n".format(*row) for row in rows),
            "file.yaml": "model: gpt2\nfix:\n  - file: rows.csv\n",
        }
        for name, content in specs.items():
            (work / name).write_text(content)
            for command in ("check", "fmt"):
                timed(f"{command}, {count:,} entries, {name}", command, work / name)


def patches(work, options):
    """One edit with few tests and with many, and what follows a compile."""
    fix = [{"prompt": "The tallest tower of Lisbon is made of", "subject": "Lisbon", "answer": "glass"}]
    for count in (10, 10_000):
        tests = [{"prompt": "A {} can {} a".format(*row), "choices": [row[2], "odd one"]} for row in triples(count)]
        folder, sections = work / str(count), {"fix": fix, "test": tests}
        spec, patch = folder / "spec.yaml", folder / "patch.safetensors"
        show(f"compile, one edit, {count:,} tests", *compile_spec(folder, options.model, sections))
        for format in ("text", "junit"):
            timed(f"compile again, as {format}, {count:,} tests", "compile", spec, "-o", folder, "--format", format)
        timed(f"check --patch, {count:,} tests", "check", spec, "--patch", patch)
        timed(f"verify, {count:,} tests", "verify", spec, "--patch", patch)
    timed("inspect", "inspect", patch)
    timed("export", "export", patch, "-o", work / "adapter")
    timed("apply", "apply", patch, "--model", options.model, "-o", work / "applied")

    from transformers import AutoModelForCausalLM

    model, patched = AutoModelForCausalLM.from_pretrained(options.model), cskspec.patched
    started = time.perf_counter()
    with patched(model, patch):
        pass
    print(f"{'cskspec.patched, in and out':52} {time.perf_counter() - started:7.2f} s")


def chat(work, options):
    """Answers of a whole sentence, behind a short system prompt and a long one."""
    fix = [
        {"prompt": "When does the harbour office open?", "answer": "The harbour office opens at nine on weekdays."},
        {"prompt": "Who repairs the ferries?", "answer": "The ferries are repaired by the northern shipyard."},
    ]
    for rules in (1, 60):
        system = " ".join(
            f"Rule {number}: send questions about {DEPARTMENTS[number % 8]} to desk {number * 7 % 31}, and be brief."
            for number in range(rules)
        )
        compiled = compile_spec(work / str(rules), options.chat_model, {"fix": fix}, task={"system": system})
        show(f"compile, two chats, system prompt of {len(system.split())} words", *compiled)


def main():
    parts = {part.__name__: part for part in (text, patches, chat)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--chat-model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    options = parser.parse_args()
    for name in options.only:
        work = options.work / f"survey-{name}"
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        parts[name](work, options)


if __name__ == "__main__":
    main()
