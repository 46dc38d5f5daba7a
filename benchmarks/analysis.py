"""How long the studio's views wait for the analysis. Run it twice with one new CSKSPEC_CACHE: cold, then warm.

A new NUMBA_CACHE_DIR makes it as cold as a new install.

Usage: python benchmarks/analysis.py MODEL QUESTIONS [--knowledge FILE] [--explain N] [--layouts]
"""

import argparse
import os
import random
import resource
import time
from contextlib import contextmanager
from itertools import product

import cskspec
from cskspec.process import keep_freed_memory, share_cores


@contextmanager
def timed(what):
    clock, processor = time.perf_counter(), time.process_time()
    yield
    print(f"{what}: {time.perf_counter() - clock:.1f} s ({time.process_time() - processor:.1f} s of processor time)")


def latency(what, work, inputs):
    times = []
    for each in inputs:
        clock, processor = time.perf_counter(), time.process_time()
        work(each)
        times.append((1000 * (time.perf_counter() - clock), 1000 * (time.process_time() - processor)))
    slowest = [max(kind) for kind in zip(*times, strict=True)]
    print(f"{what}: the slowest of {len(times)} took {slowest[0]:.0f} ms ({slowest[1]:.0f} ms of processor time)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--knowledge")
    parser.add_argument("--explain", type=int, help="attribute a sample of this many questions, and not all")
    parser.add_argument("--layouts", action="store_true", help="make the other five layouts too")
    arguments, chance = parser.parse_args(), random.Random(0)
    keep_freed_memory()  # both as the command line does
    share_cores()

    with timed("the first view"):
        with timed("  questions, paths and answers"):
            analysis = cskspec.analyse(arguments.model, arguments.data, knowledge=arguments.knowledge)
        with timed("  embeddings and layout"):
            analysis.layout()
        analysis.relations()
    print(f"  in another process, UMAP's rehearsal: {sum(os.times()[2:4]):.1f} s of processor time")
    count = len(analysis.questions)
    print(f"{analysis.summary().right:,} of {count:,} right")
    with timed("the map"):
        found = analysis.alignment()
    print(*(f"{name} {getattr(found, name)}" for name in ("held_out", "on_mistakes", "on_fitted", "baseline")))
    with timed("the model, sentence vectors and search index"):
        analysis.prepare()
    for by, transformed in product(("plain", "correctness", "relation"), (False, True)) if arguments.layouts else ():
        with timed(f"layout by {by}{', transformed' * transformed}"):
            analysis.layout(by, transformed)

    sample = chance.sample(range(count), count if arguments.explain is None else arguments.explain)
    with timed(f"attributions for {len(sample):,} questions, {len(set(sample) & set(analysis.unexplained())):,} new"):
        analysis.explain(sample)
    for size in (count // 20, count // 3, count):
        selections = [chance.sample(range(count), size) for _ in range(5)]
        latency(f"select {size:,}", lambda some: (analysis.subsets(some), analysis.relations(some)), selections)
    latency("search", analysis.search, ("movie", "many NOUN", "DET ADJ NOUN, where"))
    latency("neighbours", analysis.neighbours, range(10))
    edited = [question.edited(f"Today, {question.text}") for question in chance.sample(analysis.questions, 10)]
    latency("run an edited question", analysis.probe, edited)
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10:,} MiB")


if __name__ == "__main__":
    main()
