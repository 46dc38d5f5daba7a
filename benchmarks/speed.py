"""The target search and the trace, beside the plain one-at-a-time versions on stock transformers in fp32.

python -m benchmarks.speed MODEL DATA [--layer 5] [--sample 16] [--traced 3]
"""

import argparse
import resource
import time
from dataclasses import replace
from pathlib import Path
from statistics import mean

import torch

from cskspec.engine.hardware import pick_device
from cskspec.engine.model import load_model
from cskspec.engine.projection import Matrix
from cskspec.process import keep_freed_memory
from cskspec.prompts.corpus import Corpus
from cskspec.prompts.encoder import Encoder
from cskspec.score.judge import Judge
from cskspec.solve.sites import sites_of
from cskspec.solve.targets import find_targets
from cskspec.spec import Edit, read_statements
from cskspec.spec.entry import ROLES
from cskspec.storage.checkpoint import locate
from cskspec.trace.effects import Recipe, Site, noise_for, trace_case
from tests import reference


def timed(work):
    """The result, the seconds, and the operations of cskspec's products with the model's weights."""
    operations, multiply = 0, Matrix.__call__

    def counted(matrix, inputs, bias=None):
        nonlocal operations
        outputs = multiply(matrix, inputs, bias)
        operations += 2 * outputs.numel() * inputs.shape[-1]
        return outputs

    Matrix.__call__ = counted
    started = time.perf_counter()
    result = work()
    Matrix.__call__ = multiply
    return result, time.perf_counter() - started, operations


def peak_rate(runner):
    matrix, inputs = Matrix(torch.randn(2048, 2048).to(runner.dtype)), torch.randn(2048, 2048).to(runner.dtype)
    runs = [timed(lambda: matrix(inputs)) for _ in range(20)]
    return max(operations / seconds for _, seconds, operations in runs)


def surprise(network, block, edit, delta):
    """The answer's mean negative log-likelihood over an edit's prompts with `delta` added, on the stock model."""
    rows = torch.arange(len(edit.prompts))
    with reference.hooked(block, lambda _, hidden: hidden.index_put((rows, torch.tensor(edit.positions)), delta, True)):
        states = network.base_model(**reference.padded(edit.prompts)).last_hidden_state
    logits = network.get_output_embeddings()(states[rows, [len(prompt) - 1 for prompt in edit.prompts]])
    return -logits.log_softmax(-1)[:, edit.answer[0]].mean().item()


def compare_targets(model, encoder, mistakes, layer, sample, rate):
    prefixes = Corpus(model, encoder).prefixes(5)
    block = model.network.get_submodule(model.family.blocks)[layer]

    def search():
        sites = sites_of(encoder, mistakes, "verb", prefixes)
        return sites, find_targets(model.fast, encoder, sites, layer, Edit())

    (sites, deltas), seconds, operations = timed(search)
    # Edits that share a key are one problem for us and several for the baseline, so they are not sampled.
    alone = {
        site.contexts[0].head: delta
        for site, delta in zip(sites, deltas, strict=True)
        if len(site.contexts[0].tails) == 1
    }
    pairs = [
        (case.entry, alone[head]) for case in mistakes if (head := case.prompt[: case.position("verb") + 1]) in alone
    ]
    entries, ours = zip(*pairs[:: max(1, len(pairs) // sample)][:sample], strict=True)
    edits = [
        reference.plain_edit(model.tokenizer, each.text, each.roles["verb"], f" {each.label}", prefixes)
        for each in entries
    ]
    theirs, plain_seconds, _ = timed(lambda: [reference.find_target(model.network, block, edit)[0] for edit in edits])

    report("Target search", "edit", seconds / len(mistakes), len(mistakes), plain_seconds / len(edits), len(edits))
    print(f"  {operations / seconds / rate:.0%} of the matrix-product rate")
    for name, found in (("cskspec", ours), ("baseline", theirs)):
        losses = [surprise(model.network, block, edit, delta) for edit, delta in zip(edits, found, strict=True)]
        print(f"  {name}: mean loss {mean(losses):.3f}, mean norm {torch.stack(found).norm(dim=1).mean():.1f}")


def compare_traces(model, encoder, cases, roles, rate):
    blocks = model.network.get_submodule(model.family.blocks)

    def ours(case):
        sites = [Site(role, position) for role in roles for position in range(len(case.prompt))]
        return trace_case(model.fast, encoder, case, sites, Recipe()).indirect

    def theirs(case, role):
        span = case.spans[role]
        noise = noise_for(model.fast, case.prompt[span.start : span.stop], Recipe())
        return reference.trace(model.network, blocks, case.prompt, case.answer, span, noise)[1]

    # The same statements on both sides, since the time grows with the square of the length.
    ours(cases[0])
    fast, seconds, operations = timed(lambda: [ours(case) for case in cases])
    plain, plain_seconds, _ = timed(lambda: [torch.cat([theirs(case, role) for role in roles]) for case in cases])
    grids = len(roles) * len(cases)
    report("Tracing", "grid", seconds / grids, grids, plain_seconds / grids, grids)
    error = (torch.cat(fast) - torch.cat(plain)).abs().max()
    print(f"  {operations / seconds / rate:.0%} of the matrix-product rate; effects differ by at most {error:.3f}")


def report(name, unit, ours, our_count, theirs, their_count):
    print(f"{name}: {theirs / ours:.1f} times faster")
    print(f"  {ours:.3f} s per {unit} over {our_count}, against {theirs:.2f} s over {their_count}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path, help="the folder that holds plausibility/")
    parser.add_argument("--layer", type=int, default=5, help="the window's last layer")
    parser.add_argument("--edits", type=int, help="search only for this many of the mistakes")
    parser.add_argument("--sample", type=int, default=16, help="edits for the baseline")
    parser.add_argument("--traced", type=int, default=3, help="statements")
    parser.add_argument("--roles", nargs="+", choices=ROLES, default=ROLES, help="to corrupt in each")
    options = parser.parse_args()

    keep_freed_memory()  # as the command line does
    model = load_model(locate(options.model), pick_device("cpu"), "float32")
    encoder = Encoder(model)
    entries = read_statements(options.data / "plausibility" / "pep3k" / "inf2.json")
    cases = encoder.cases([replace(entry, section="fix") for entry in entries if len(entry.roles) == len(ROLES)])
    answers = Judge(model.fast, encoder).answers(cases)
    rate = peak_rate(model.fast)
    print(f"Matrix products in {model.fast.dtype}: {rate / 1e9:.0f} GFLOP/s")
    if options.sample:
        mistakes = [case for case, answer in zip(cases, answers, strict=True) if not answer.right]
        compare_targets(model, encoder, mistakes[: options.edits], options.layer, options.sample, rate)
    if options.traced:
        right = [case for case, answer in zip(cases, answers, strict=True) if answer.right]
        compare_traces(model, encoder, right[: options.traced], options.roles, rate)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB")


if __name__ == "__main__":
    main()
