"""The speed of the knowledge index, and how well questions are tied to it. Each run has a cache of its own.

Usage: python benchmarks/knowledge.py index [--lines 2000000] [--english 1]
       python benchmarks/knowledge.py questions QUESTIONS TRIPLES [--without SOURCE] [--first N]
"""

import argparse
import gzip
import os
import random
import resource
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cskspec.english.usage import frequencies
from cskspec.knowledge import find_routes, open_knowledge, term
from cskspec.knowledge.streams import read_lines
from cskspec.questions import WordSearch, ground, read_questions

RELATIONS = ("RelatedTo", "FormOf", "IsA", "Synonym", "AtLocation", "UsedFor", "CapableOf", "Causes")
DETAILS = (
    '{"dataset": "/d/wiktionary/en", "license": "cc:by-sa/4.0", "sources": [{"contributor": '
    '"/s/resource/wiktionary/en", "process": "/s/process/wikiparsec/2"}], "weight": %.1f}'
)


@contextmanager
def timed(what, count=1):
    """In processor time, which other work on the machine disturbs less than the clock's."""
    started = time.process_time()
    yield
    seconds = time.process_time() - started
    print(f"{what}: {seconds:.3f} s" + (f", {seconds / count * 1e6:,.1f} microseconds each" if count > 1 else ""))


def write_assertions(path, lines, tenths):
    """Some tenths are English at both ends. A few words are hubs, and about one end in four is a rare phrase."""
    chance, counts = random.Random(0), frequencies()
    words = sorted((word for word in counts if word.isalpha()), key=counts.get, reverse=True)[200:]

    def english():
        if chance.random() < 0.25:
            return f"/c/en/{chance.choice(words)}_{chance.choice(words)}/n"
        return f"/c/en/{words[int(len(words) ** chance.random()) - 1]}"

    with gzip.open(path, "wt", encoding="utf-8", compresslevel=1) as file:
        for line in range(lines):
            relation = f"/r/{RELATIONS[line * len(RELATIONS) // lines]}"
            start = english() if line % 10 < tenths else f"/c/fr/été_{line}/n"
            end = english() if line % 10 <= tenths else f"/c/de/wort_{line // 3}"
            file.write(f"/a/[{relation}/,{start}/,{end}/]\t{relation}\t{start}\t{end}\t{DETAILS % (1 + line % 3)}\n")
    return words


def measure_index(folder, lines, english):
    words = write_assertions(source := folder / "assertions.csv.gz", lines, english)
    with timed(f"index {lines:,} lines", lines):
        open_knowledge(source).close()
    open_knowledge(source).close()  # a file's hash is remembered only once the file has settled
    with timed("open again"):
        knowledge = open_knowledge(source)
    size = sum(file.stat().st_size for file in folder.rglob("*.sqlite"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{sum(knowledge.relations.values()):,} triples, {size >> 20} MiB on disk, peak memory {peak >> 10} MiB")
    with timed("read two hubs and join them"):
        hubs = [knowledge.concept(word) for word in words[:2]]
        find_routes(knowledge, hubs[:1], hubs[1:], 3)
    print(*hubs)
    others = [concept for word in words[100:1100] if (concept := knowledge.concept(word))]
    with timed("join the largest hub to other concepts", len(others)):
        for other in others:
            find_routes(knowledge, hubs[:1], [other], 3)


def measure_questions(folder, data, triples, without, first):
    kept = folder / "triples.tsv"
    kept.write_text("".join(line for line in read_lines(triples) if line.rstrip().split("\t")[-1] != without), "utf-8")
    with timed("index"):
        knowledge = open_knowledge(kept)
    with timed("read"):
        questions = read_questions(data)[:first]
    with timed(f"ground {len(questions):,}", len(questions)):
        groundings = [ground(question, knowledge) for question in questions]

    shares = {}
    for question, grounding in zip(questions, groundings, strict=True):
        found = {"the concept stands in the stem": grounding.span, "a key relation": grounding.relation}
        bare = replace(question, concept=None, roles={})
        for name, source in (("with", knowledge), ("without", None)):
            inferred = term(ground(bare, source, limit=0).concept or "")
            found[f"the concept is inferred {name} knowledge"] = inferred == term(question.concept or "")
        outcomes = list(found.items())
        for choice, routes in zip(question.choices, grounding.choice_routes, strict=True):
            side = "the right answer" if choice in question.answers else "a wrong choice"
            outcomes.append((f"a route to {side}", routes))
            whole = knowledge.concept(choice) is not None  # or the routes end at a concept that it mentions
            outcomes.append((f"a route to the whole of {side}", whole and routes))
            outcomes.append((f"one hop to {side}", any(len(route.steps) == 1 for route in routes)))
        for name, outcome in outcomes:
            shares.setdefault(name, []).append(bool(outcome))
    for name, outcomes in sorted(shares.items()):
        print(f"{name}: {sum(outcomes):,} of {len(outcomes):,}, {sum(outcomes) / len(outcomes):.1%}")
    print(Counter(grounding.relation for grounding in groundings).most_common(8))

    with timed("tag for search"):
        search = WordSearch(questions)
    for query in ("movie", "many NOUN", "NOUN", "DET ADJ NOUN * *, where"):
        with timed(f"  search {query!r}"):
            print(len(search.find(query)), end="")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    index = parts.add_parser("index")
    index.add_argument("--lines", type=int, default=2_000_000)
    index.add_argument("--english", type=int, default=1, help="how many lines in ten are English at both ends")
    questions = parts.add_parser("questions")
    questions.add_argument("data", type=Path)
    questions.add_argument("triples", type=Path)
    questions.add_argument("--without", help="leave out the triples that have this in their last column")
    questions.add_argument("--first", type=int)
    arguments = vars(parser.parse_args())
    with TemporaryDirectory() as folder:
        os.environ["CSKSPEC_CACHE"] = folder
        {"index": measure_index, "questions": measure_questions}[arguments.pop("part")](Path(folder), **arguments)


if __name__ == "__main__":
    main()
