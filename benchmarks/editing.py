"""Compile a published editing data set in one spec, and print its probes' scores beside the unedited model's.

python -m benchmarks.editing MODEL DATA WORK [--set counterfact_easyedit.json] [--edits 2000] [--edit '{scope: wide}']
"""

import argparse
import json
from pathlib import Path

import yaml

from benchmarks.harness import run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path, help="the folder that holds editing/")
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("--set", default="counterfact_easyedit.json")
    parser.add_argument("--edits", type=int, default=2000, help="the file's first records")
    parser.add_argument("--edit", type=yaml.safe_load, default={"scope": "wide"}, help="the spec's `edit` section")
    options = parser.parse_args()

    records = {"file": str((options.data / "editing" / options.set).resolve()), "first": options.edits}
    spec = {"model": options.model, "fix": [records | {"skip_bad_rows": True}], "edit": options.edit}
    options.work.mkdir(parents=True, exist_ok=True)
    (options.work / "spec.yaml").write_text(yaml.safe_dump(spec))
    (options.work / "report.json").unlink(missing_ok=True)
    compiled = run("compile", options.work / "spec.yaml", "-o", options.work, quiet=True)

    report = json.loads((options.work / "report.json").read_text())
    print("| Metric | Unedited | Edited |\n| --- | --- | --- |")
    for name, value in report["metrics"].items():
        before = report["base_metrics"].get(name)
        print(f"| {name} | {'' if before is None else f'{100 * before:.1f}'} | {100 * value:.1f} |")
    failed = ", ".join(gate["name"] for gate in report["gates"] if not gate["passed"]) or "none"
    print(f"Layers {report['layers']}, rank {report['rank']}. Failed gates: {failed}.")
    print(f"{compiled.seconds:.0f} s, {compiled.peak_gigabytes:.1f} GB; {report['seconds']}")


if __name__ == "__main__":
    main()
