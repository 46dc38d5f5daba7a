"""Time `apply` against a plain copy of the checkpoint, each from process start, and give its peak memory.

python benchmarks/apply.py openai-community/gpt2-large --rank 64
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from cskspec.patch.file import write_patch
from cskspec.patch.header import Provenance
from cskspec.patch.matrices import read_matrix
from cskspec.patch.update import Update, to_tensor
from cskspec.storage.checkpoint import Checkpoint, locate

MLP_OUTPUT = re.compile(r"\.(mlp\.c_proj|fc_out|dense_4h_to_h|fc2|down_proj)\.weight$")
APPLY = """
import sys, time
from pathlib import Path
from cskspec.patch.apply import apply
start = time.perf_counter()
apply([Path(sys.argv[1])], sys.argv[2], Path(sys.argv[3]))
print("Call:", time.perf_counter() - start)
print(Path("/proc/self/status").read_text())
"""


def write_random_patch(path: Path, checkpoint: Checkpoint, layers: int, rank: int) -> None:
    tensors = [tensor for tensor in checkpoint.tensors.values() if MLP_OUTPUT.search(tensor.name)][:layers]
    weights = {tensor.name.removesuffix(".weight"): to_tensor(read_matrix(tensor)) for tensor in tensors}
    torch.manual_seed(0)
    updates = {
        name: Update(torch.randn(weight.shape[0], rank), 1e-4 * torch.randn(rank, weight.shape[1]), transposed=False)
        for name, weight in weights.items()
    }
    provenance = Provenance(
        base=checkpoint.fingerprint, digest="", method="random", token="last", layers=(), passed=True, gates=()
    )
    write_patch(path, updates, weights, provenance)


def timed(command: list[str | Path], output: Path, cache: Path) -> tuple[float, str]:
    """Run a command that fills the folder given as its last argument."""
    output.mkdir()
    environment = os.environ | {"CSKSPEC_CACHE": str(cache)}
    start = time.perf_counter()
    printed = subprocess.run([*command, output], check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout
    seconds = time.perf_counter() - start
    shutil.rmtree(output)
    return seconds, printed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--layers", type=int, default=5)
    parser.add_argument("--rank", type=int, nargs="+", default=[64, 430])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    checkpoint = locate(options.model)
    print(f"{options.model}: {sum(file.stat().st_size for file in checkpoint.files) / 1e6:,.0f} MB")
    with tempfile.TemporaryDirectory() as scratch:
        patch, output, cache = (Path(scratch, name) for name in ("patch.safetensors", "output", "cache"))
        applying = [sys.executable, "-c", APPLY, patch, checkpoint.folder]
        commands = {"copy": ["cp", *checkpoint.files], "apply, first time": applying, "apply, model seen": applying}
        for rank in options.rank:
            write_random_patch(patch, checkpoint, options.layers, rank)
            runs: dict[str, list[tuple[float, str]]] = {name: [] for name in commands}
            for _ in range(options.repeats):
                shutil.rmtree(cache, ignore_errors=True)
                for name, command in commands.items():
                    runs[name].append(timed(command, output, cache))

            print(f"{options.layers} layers at rank {rank}, best of {options.repeats}")
            best = {name: min(seconds for seconds, _ in results) for name, results in runs.items()}
            for name, seconds in best.items():
                peaks = [int(kib) for _, printed in runs[name] for kib in re.findall(r"VmHWM:\s*(\d+)", printed)]
                calls = [float(call) for _, printed in runs[name] for call in re.findall(r"Call: (\S+)", printed)]
                inside = f"  the call alone {min(calls):.2f} s, peak {max(peaks) / 1024:.0f} MiB" if peaks else ""
                print(f"  {name:18} {seconds:6.2f} s  {seconds / best['copy']:.2f}x{inside}")


if __name__ == "__main__":
    main()
