"""From a stock model to a patched judge of true and false statements: `python examples/judge/run.py`.

The three CSV files are model-labelled. Everything is written under build/judge.
"""

from pathlib import Path

from transformers import pipeline

import cskspec

HERE = Path(__file__).parent
BUILD = HERE.parents[1] / "build" / "judge"

if not (BUILD / "base").exists():
    cskspec.finetune("openai-community/gpt2", HERE / "train.csv", BUILD / "base")

report = cskspec.compile(HERE / "spec.yaml", BUILD)
print("Passed" if report.passed else "Failed", report.metrics)
if not report.passed:
    raise SystemExit(f"See {BUILD / 'report.html'}")

patch = BUILD / "patch.safetensors"
applied = BUILD / f"applied-{cskspec.read_header(patch).checksum[:8]}"
if not applied.exists():
    cskspec.apply([patch], str(BUILD / "base"), applied)

# The result is an ordinary model folder, and needs nothing of cskspec.
judge = pipeline("text-generation", str(applied))
for row in report.entries:
    if row.outcome == "fixed" and row.section == "fix":
        (answer,) = judge(f"{row.text}:", max_new_tokens=1, do_sample=False)
        print(f"{answer['generated_text']} (was {row.before.text})")
