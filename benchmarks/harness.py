"""What the benchmarks share: running a command as a user does, and scoring a model with plain transformers."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import torch
import yaml
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging


class Run(NamedTuple):
    seconds: float  # from process start
    peak_gigabytes: float  # never less than this process has, which the child starts as a copy of
    status: int


def run(*arguments, quiet=False):
    started = time.perf_counter()
    output = subprocess.DEVNULL if quiet else None
    process = subprocess.Popen([sys.executable, "-m", "cskspec", *map(str, arguments)], stdout=output)
    _, status, usage = os.wait4(process.pid, 0)
    return Run(time.perf_counter() - started, usage.ru_maxrss / 2**20, os.waitstatus_to_exitcode(status))


def write_spec(folder, model, sections, **rest):
    """A spec with each section's rows in a data file beside it. Gives its path."""
    folder.mkdir(parents=True, exist_ok=True)
    spec = {"model": str(Path(model).resolve()) if Path(model).exists() else model, **rest}
    for name, rows in sections.items():
        (folder / f"{name}.json").write_text(json.dumps(rows, indent=1))
        spec[name] = [{"file": f"{name}.json"}]
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec))
    return folder / "spec.yaml"


def compile_spec(folder, model, sections, **rest):
    """Gives the run and the report."""
    spec = write_spec(folder, model, sections, **rest)
    (folder / "report.json").unlink(missing_ok=True)
    result = run("compile", spec, "-o", folder)
    return result, json.loads((folder / "report.json").read_text())


class PlainModel:
    def __init__(self, name):
        logging.disable_progress_bar()
        logging.set_verbosity_error()
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.network = AutoModelForCausalLM.from_pretrained(name).requires_grad_(False)

    def says_true(self, statements):
        """Statements of one length go together, so nothing is padded."""
        labels = [self.tokenizer.encode(label, add_special_tokens=False)[0] for label in (" True", " False")]
        head = self.network.get_output_embeddings().weight[labels]
        by_length, answers = {}, {}
        for statement in set(statements):
            tokens = self.tokenizer.encode(f"{statement.strip()}:")
            by_length.setdefault(len(tokens), []).append((statement, tokens))
        for group in by_length.values():
            for first in range(0, len(group), 256):
                texts, tokens = zip(*group[first : first + 256], strict=True)
                logits = (
                    self.network.base_model(torch.tensor(tokens), use_cache=False).last_hidden_state[:, -1] @ head.T
                )
                answers |= zip(texts, (logits[:, 0] > logits[:, 1]).tolist(), strict=True)
        return [answers[statement] for statement in statements]

    def perplexity(self, path, windows=12, length=512):
        """Over windows spread evenly through a text file."""
        text = path.read_text()
        starts = range(0, len(text) - 8 * length, len(text) // windows)
        rows = [
            torch.tensor([self.tokenizer.encode(text[at : at + 8 * length], verbose=False)[:length]]) for at in starts
        ]
        return torch.stack([self.network(row, labels=row, use_cache=False).loss for row in rows]).mean().exp().item()


def remembered(path, compute):
    """A figure of the base model, which every run on that model would measure again."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())
