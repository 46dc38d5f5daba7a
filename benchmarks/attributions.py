"""Word attributions beside exact Shapley values, and beside the shap library, on an encoder-decoder model.

Usage: python benchmarks/attributions.py agreement MODEL QUESTIONS [--words 7 10] [--sample 12]
       python benchmarks/attributions.py speed MODEL QUESTIONS [--sample 12]

Both need `pip install shap`. The reference is stock transformers in fp32, with one encoder pass for all choices.
"""

import argparse
import os
import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shap
import torch
from scipy.special import comb
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from cskspec.analysis.coalitions import evaluations_for, keeping, log_odds, words_of
from cskspec.analysis.explanations import IMPORTANT
from cskspec.analysis.queue import Queue
from cskspec.analysis.respondent import Respondent
from cskspec.process import keep_freed_memory
from cskspec.prompts.formats import FORMATS
from cskspec.questions import read_questions
from cskspec.spec import Task
from cskspec.storage.checkpoint import locate

BATCH = 32


class Stock:
    def __init__(self, folder):
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.network = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32)
        self.evaluations = 0

    def game(self, question):
        """From rows of zeros and ones, a column for each word, to each choice's log-odds."""
        words, options = words_of(question.text), FORMATS["flan"].listing(question.choices)

        def worth(rows):
            self.evaluations += len(rows)
            texts = [keeping(question.text, words, (row > 0.5).tolist()) + options for row in rows]
            parts = (self.scores(texts[at : at + BATCH], question.choices) for at in range(0, len(texts), BATCH))
            return log_odds(np.concatenate(list(parts)))

        return worth

    @torch.no_grad()
    def scores(self, texts, choices):
        source = self.tokenizer(texts, padding=True, return_tensors="pt")
        encoded, columns = self.network.get_encoder()(**source), []
        for choice in choices:
            labels = torch.tensor([self.tokenizer.encode(choice, add_special_tokens=False)] * len(texts))
            logits = self.network(
                encoder_outputs=encoded,
                attention_mask=source["attention_mask"],
                decoder_input_ids=self.network.prepare_decoder_input_ids_from_labels(labels),
                use_cache=False,
            ).logits
            columns.append(logits.log_softmax(-1).gather(2, labels[..., None]).sum((1, 2)))
        return torch.stack(columns, 1).numpy()


def by_shap(worth, words, evaluations):
    """Kernel SHAP, which scores the empty and the whole text besides its samples."""
    explainer = shap.KernelExplainer(worth, np.zeros((1, words)))
    return explainer.shap_values(np.ones(words), nsamples=evaluations - 2, l1_reg=False, silent=True)


def by_definition(worths, rows):
    """Each word's weighted mean contribution, from the worths of all the coalitions in binary order."""
    words, values = rows.shape[1], []
    for word in range(words):
        (without,) = (rows[:, word] == 0).nonzero()
        weights = 1 / (words * comb(words - 1, rows[without].sum(1)))
        values.append(weights @ (worths[without + (1 << word)] - worths[without]))
    return np.array(values)


def measure_agreement(ours, stock, questions):
    figures = {}
    for question in questions:
        words = len(words_of(question.text))
        rows = np.arange(1 << words)[:, None] >> np.arange(words) & 1
        worths, evaluations = stock.game(question)(rows), evaluations_for(words)
        choice = worths[-1].argmax()
        exact = by_definition(worths, rows)[:, choice]

        def looked_up(some, worths=worths, words=words):
            return worths[some.astype(int) @ (1 << np.arange(words))]

        for name, values in (("cskspec", ours(question)), ("shap", by_shap(looked_up, words, evaluations))):
            found = values[:, choice]
            important = [each >= IMPORTANT * each.max() for each in (found, exact)]
            row = (
                np.linalg.norm(found - exact) / np.linalg.norm(exact),
                np.abs(found - exact).max(),
                np.corrcoef(found, exact)[0, 1],
                found.argmax() == exact.argmax(),
                np.mean(important[0] == important[1]),
            )
            figures.setdefault(("enumerated" if evaluations == 1 << words else "estimated", name), []).append(row)
    print("means of: relative error, largest error (nats), correlation, same top word, words marked alike")
    for (kind, name), rows in sorted(figures.items()):
        print(f"{kind:<10} {name:<7} {len(rows):>3} questions:", *(f"{mean:.4f}" for mean in np.mean(rows, 0)))


def measure_speed(ours, stock, questions, everything):
    """In turn on each question, so that both meet the same load. The first question only warms up."""
    seconds, evaluations = np.zeros((2, 2)), 0
    for number, question in enumerate(questions):
        words = len(words_of(question.text))
        clocks = [(time.perf_counter(), time.process_time())]
        ours(question)
        clocks.append((time.perf_counter(), time.process_time()))
        by_shap(stock.game(question), words, evaluations_for(words))
        clocks.append((time.perf_counter(), time.process_time()))
        if number:
            seconds, evaluations = seconds + np.diff(clocks, axis=0), evaluations + evaluations_for(words)
        else:
            stock.evaluations = 0
    print(f"{len(questions) - 1} questions on {torch.get_num_threads()} threads")
    for name, (clock, processor), count in zip(
        ("cskspec", "shap"), seconds, (evaluations, stock.evaluations), strict=True
    ):
        print(f"{name}: {count:,} evaluations in {clock:.1f} s ({processor:.1f} s of processor time)")
    print("shap takes {:.1f} times as long ({:.1f} in processor time)".format(*seconds[1] / seconds[0]))
    total = sum(evaluations_for(len(words_of(question.text))) for question in everything)
    minutes = seconds[0, 1] / evaluations * total / 60
    print(f"extrapolated to the file's {total:,} evaluations: {minutes:.1f} minutes of processor time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("agreement", "speed"))
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--words", type=int, nargs=2, default=(7, 10), help="the lengths, for agreement")
    parser.add_argument("--sample", type=int, default=12)
    arguments = parser.parse_args()
    keep_freed_memory()  # as the command line does, and for shap alike
    checkpoint, questions = locate(arguments.model), read_questions(arguments.data)
    respondent, stock = Respondent(Queue(checkpoint, "cpu")), Stock(checkpoint.folder)
    np.random.seed(0)  # shap draws from it

    def ours(question):
        return respondent.word_values(question.to_entry(Task(format="flan")))

    with TemporaryDirectory() as os.environ["CSKSPEC_CACHE"]:
        if arguments.part == "speed":
            measure_speed(ours, stock, random.Random(0).sample(questions, arguments.sample + 1), questions)
        else:
            least, most = arguments.words
            short = [question for question in questions if least <= len(words_of(question.text)) <= most]
            measure_agreement(ours, stock, random.Random(0).sample(short, arguments.sample))


if __name__ == "__main__":
    main()
