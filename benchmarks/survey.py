"""Each command on a small and a large input, from process start, with its peak memory.

python -m benchmarks.survey WORK [--only text patches chat trace tune probe compare finetune diagnose mend]

Only SHARED_KINDS come from the usual cache, so a second survey does the work again. The first one on a model also
computes its general text and statistics.
"""

import argparse
import csv
import json
import os
import random
import shutil
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import cskspec
from benchmarks.harness import compile_spec, run, write_spec
from cskspec.english import common_words
from cskspec.process import keep_freed_memory
from cskspec.questions import EXAMPLE_KNOWLEDGE, EXAMPLE_QUESTIONS
from cskspec.storage import cache

DEPARTMENTS = ("billing", "repairs", "returns", "delivery", "security", "catering", "training", "parking")
STATEMENTS = Path(__file__).parents[1] / "examples" / "judge" / "train.csv"
ONE_EDIT = [{"prompt": "The tallest tower of Lisbon is made of", "subject": "Lisbon", "answer": "glass"}]
USUAL_CACHE = cache.folder().resolve()
SHARED_KINDS = ("tensor-hashes", "tokenizer-hashes", "file-hashes", "text", "statistics", "compiled")


def forget(work):
    """Give the commands that follow a new cache."""
    os.environ["CSKSPEC_CACHE"] = folder = tempfile.mkdtemp(prefix="cache-", dir=work.resolve())
    for kind in SHARED_KINDS:
        (USUAL_CACHE / kind).mkdir(parents=True, exist_ok=True)
        Path(folder, kind).symlink_to(USUAL_CACHE / kind)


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


def statements(count):
    return [{"statement": " ".join(row[:3]), "label": row[3]} for row in triples(count)]


def judgements(count):
    """Statements as questions with three roles, which a stock model can be asked. It gets about half of them right."""
    return [
        {"prompt": f"{subject} {verb} {thing}:", "subject": subject, "verb": verb, "object": thing}
        | {"choices": ["true", "false"], "answer": label}
        for subject, verb, thing, label in triples(count)
    ]


def questions(count):
    """The built-in example's, made distinct by who asks them."""
    with EXAMPLE_QUESTIONS.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    askers = sorted(set(common_words("subject")))
    return [
        row | {"prompt": f"The {askers[number // len(rows)]} asks: {row['prompt']}"}
        for number, row in enumerate(islice(cycle(rows), count))
    ]


def tests(count):
    return [{"prompt": "A {} can {} a".format(*row), "choices": [row[2], "odd one"]} for row in triples(count)]


def saved(path, content):
    path.write_text(json.dumps(content, indent=2))
    return path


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
    for count in (10, 10_000):
        folder, sections = work / str(count), {"fix": ONE_EDIT, "test": tests(count)}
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

    keep_freed_memory()  # as the command line does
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


def trace(work, options):
    """All five kinds, for each of three roles."""
    spec = write_spec(work, options.model, {"fix": judgements(40)})
    for count in (1, 10):
        forget(work)
        timed(f"trace, {count} of 40 entries", "trace", spec, "-o", work / "trace", "--statements", count)


def tune(work, options):
    """The windows and the rate of `memit_csk`, for one token."""
    edit = {"method": "memit_csk", "token": "verb"}
    for count in (20, 200):
        forget(work)
        spec = write_spec(work / str(count), options.model, {"fix": judgements(count)}, edit=edit)
        timed(f"tune, 3 trials, {count} entries", "tune", spec, "--trials", 3)


def probe(work, options):
    """Real statements, since a model drafts nothing of use for words put together at random."""
    with STATEMENTS.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for count in (2, 20):
        spec = write_spec(work / str(count), options.model, {"fix": rows[:count]})
        timed(f"probe, {count} statements", "probe", spec, "--model", options.chat_model, "-o", work / f"{count}.csv")


def compare(work, options):
    """Copies of one compile's report, with its rows repeated."""
    _, report = compile_spec(work / "compiled", options.model, {"fix": ONE_EDIT, "test": tests(10)})
    for count, size in ((2, 10), (100, 10_000)):
        rows = [row | {"text": f"{row['text']} {n}"} for n, row in enumerate(islice(cycle(report["entries"]), size))]
        first = saved(work / f"{size}.json", report | {"entries": rows})
        copies = [work / f"{size}-{number}.json" for number in range(count)]
        for copy in copies:
            copy.hardlink_to(first)
        timed(f"compare, {count} reports of {size:,} entries", "compare", *copies, "-o", work / "comparison")


def finetune(work, options):
    for count in (160, 1600):
        data, output = saved(work / "train.json", statements(count)), work / "model"
        given = (options.model, data, "--epochs", 1)
        timed(f"finetune, one epoch, {count:,} statements", "finetune", *given, "-o", output)
        shutil.rmtree(output, ignore_errors=True)


def diagnose(work, options):
    for count, explained in ((120, 5), (1200, 50)):
        forget(work)
        data = saved(work / "questions.json", questions(count))
        given = (options.question_model, data, "--knowledge", EXAMPLE_KNOWLEDGE, "--explain", explained)
        timed(f"diagnose, {count:,} questions, {explained} attributed", "diagnose", *given, "-o", work / str(count))


def mend(work, options):
    for count, steps in ((120, 5), (1200, 50)):
        data, editor = saved(work / "questions.json", questions(count)), work / f"{count}.safetensors"
        given = (options.question_model, data, "--steps", steps)
        timed(f"mend, {count:,} questions, {steps} steps", "mend", *given, "-o", editor)


def main():
    every = (text, patches, chat, trace, tune, probe, compare, finetune, diagnose, mend)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--chat-model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--question-model", default="google/flan-t5-small")
    options = parser.parse_args()
    for name in options.only:
        work = options.work / f"survey-{name}"
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        forget(work)
        parts[name](work, options)


if __name__ == "__main__":
    main()
