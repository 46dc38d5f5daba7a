"""Tables 3 to 5 of "Editing Commonsense Knowledge in GPT" (Gupta et al., 2023), with a row for `refined`.

python examples/paper/reproduce.py DATA WORK [--model openai-community/gpt2-large] [--set pep3k]

DATA holds a folder for each set, with train.json, inf1.json, inf2.json and probe.json. A table whose file is absent is
left out. Each step leaves its spec and its results under WORK and is not run again, so the script can be stopped.
"""

import argparse
import json
from pathlib import Path

import yaml

import cskspec
from cskspec.process import keep_freed_memory
from cskspec.report.terminal import progress_bars
from cskspec.spec.entry import ROLES
from cskspec.spec.probes import PLAUSIBILITY_KINDS

ROWS = ("finetune", *ROLES, "refined")
TABLES = ("trace", "inf1", "inf2", "probe")
SCOPES = {"refined": "narrow", "wide": "wide"}  # the second row takes long, and is run only if named
PROBE = ("fix_accuracy", *PLAUSIBILITY_KINDS, "probe_overall")
# The paper's Tables 7 and 8: a batch size or a window, and a rate. For any other model, `tune` finds them on Inf_1.
PUBLISHED = {
    ("pep3k", "gpt2-large"): [(32, 4.74e-6), ("4..8", 0.32), ("4..8", 0.682), ("1..5", 0.433)],
    ("pep3k", "gpt2-xl"): [(8, 1.313e-6), ("1..5", 0.1253), ("6..8", 0.08719), ("3..5", 0.04107)],
    ("20q", "gpt2-large"): [(8, 3.451e-6), ("3..5", 0.7868), ("2..6", 0.09393), ("1..3", 0.6276)],
    ("20q", "gpt2-xl"): [(32, 1.589e-6), ("2..6", 0.04108), ("3..7", 0.01936), ("1..3", 0.02689)],
}
# The paper's methods are measured, not judged.
NO_GATES = {"efficacy": "0%", "spillover": "100%", "perplexity_rise": "100%"}


class Experiment:
    def __init__(self, options):
        self.options, self.data = options, (options.data / options.set).resolve()
        self.work = (options.work / options.set / Path(options.model).name).resolve()
        self.base = self.work / "base"

    def remember_options(self):
        """Finished steps are not run again, so they must have been run with the same options."""
        names = ("epochs", "rate", "traced", "samples", "tune", "trials")
        given = {name: getattr(self.options, name) for name in names}
        path = self.work / "options.json"
        if path.exists() and json.loads(path.read_text()) != given:
            raise SystemExit(f"{self.work} holds a run with {path.read_text()}. Give those options, or another WORK.")
        self.work.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(given))

    def finetune(self):
        if not self.base.exists():
            options = self.options
            data = self.data / "train.json"
            cskspec.finetune(options.model, data, self.base, epochs=options.epochs, learning_rate=options.rate)

    def spec(self, step, **sections):
        path = self.work / step / "spec.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump({"model": str(self.base), **sections}, sort_keys=False))
        return path

    def file(self, name):
        return [{"file": str(self.data / f"{name}.json"), "skip_bad_rows": True}]  # 20Q has rows that disagree

    def trace(self):
        result = self.work / "trace" / "trace.json"
        if not result.exists():
            spec, options = self.spec("trace", fix=self.file("inf1")), self.options
            cskspec.causal_trace(spec, result.parent, statements=options.traced, samples=options.samples)
        return json.loads(result.read_text())

    def edit(self, row):
        """The `edit` section of a row of the tables."""
        if row in SCOPES:
            return {"scope": SCOPES[row]}
        # `prefer` lets the few statements that lack the role take another.
        edit = {"method": "finetune"} if row == "finetune" else {"method": "memit_csk", "prefer": row}
        published = PUBLISHED.get((self.options.set, Path(self.options.model).name))
        if published and not self.options.tune:
            where, rate = published[ROWS.index(row)]
            return edit | {"batch_size" if row == "finetune" else "layers": where, "learning_rate": rate}
        tuned = self.work / f"tune-{row}" / "tuned.yaml"
        if not tuned.exists():
            spec = self.spec(f"tune-{row}", fix=self.file("inf1"), edit=edit)
            cskspec.tune(spec, tuned, trials=self.options.trials)
        return yaml.safe_load(tuned.read_text())["edit"]

    def report(self, name, row):
        """Of one method on one file."""
        result = self.work / f"{name}-{row}" / "report.json"
        if not result.exists():
            print(f"{name}: {row}", flush=True)
            # The paper's methods edit the mistakes, and use the other rows only to stop.
            sections = {"fix": self.file(name), "edit": self.edit(row), "require": {} if row in SCOPES else NO_GATES}
            if name == "probe":
                sections["test"] = self.file(name)
            elif row in SCOPES:  # it would hold the other rows, so they are kept from it
                sections |= {"fix": self.mistakes(name), "test": self.file(name)}
            else:
                sections["require"] = NO_GATES | {"kept": "0%"}
            cskspec.compile(self.spec(f"{name}-{row}", **sections), result.parent)
        return json.loads(result.read_text())

    def mistakes(self, name):
        rows = self.report(name, "verb")["entries"]
        return [
            {"statement": row["text"], "label": row["wanted"] == "True", **row["roles"]}
            for row in rows
            if not row["before"]["right"]
        ]

    def tables(self):
        """Of every finished step, in this run or an earlier one."""
        if (self.work / "trace" / "trace.json").exists():
            yield layer_table(self.trace())
        for name in TABLES[1:]:
            rows = [row for row in (*ROWS, "wide") if (self.work / f"{name}-{row}" / "report.json").exists()]
            if reports := {row: self.report(name, row) for row in rows}:
                yield probe_table(reports) if name == "probe" else edit_table(name, reports)


def layer_table(trace):
    """The authors read their windows from the trace with the MLPs severed."""
    lines = []
    for role in trace["models"][0]["roles"]:
        for kind in ("severed_mlp", "hidden"):
            choice = role["choices"][kind]
            windows = (span(choice["windows"][f"max_moving_average {size}"]) for size in (5, 3))
            lines.append([role["corrupted"], kind, choice["peak"], *windows])
    return table("Table 3: layers", ["Token", "Trace", "Largest effect", "Best 5", "Best 3"], lines)


def edit_table(name, reports):
    lines = [["base", "", percent(next(iter(reports.values()))["base_metrics"]["f1"]), "", ""]]
    for row, report in reports.items():
        metrics = report["metrics"]
        relapse = metrics["relapse"] if row in SCOPES else 1 - metrics.get("kept", 1)
        lines.append([row, span(report["layers"]), *map(percent, (metrics["f1"], metrics["efficacy"], relapse))])
    return table(f"Table 4: {name}", ["Method", "Layers", "F1", "Efficacy", "Relapse"], lines)


def probe_table(reports):
    scores = {"base": next(iter(reports.values()))["base_metrics"]}
    scores |= {row: report["metrics"] for row, report in reports.items()}
    lines = [[row, *(percent(metrics[name]) for name in PROBE)] for row, metrics in scores.items()]
    return table("Table 5: the probe", ["Method", *PROBE], lines)


def table(title, header, lines):
    rows = (f"| {' | '.join(map(str, line))} |" for line in (header, ["---"] * len(header), *lines))
    return "\n".join([f"## {title}", "", *rows, ""])


def span(layers):
    return f"{layers[0]}..{layers[-1]}" if layers else ""


def percent(share):
    return f"{100 * share:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", default="openai-community/gpt2-large")
    parser.add_argument("--set", default="pep3k", help="a folder in DATA: pep3k or 20q")
    parser.add_argument("--epochs", type=int, default=4, help="of the base model's fine-tuning")
    parser.add_argument("--rate", type=float, default=3e-5, help="likewise; the smallest GPT-2 wants 1e-4")
    parser.add_argument("--traced", type=int, default=24, help="statements")
    parser.add_argument("--samples", type=int, default=2, help="of noise, for each statement and role")
    parser.add_argument("--tune", action="store_true", help="search even where the paper gives the settings")
    parser.add_argument("--trials", type=int, default=20, help="in each search")
    parser.add_argument("--rows", nargs="+", choices=(*ROWS, "wide"), default=ROWS)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES, help="these tables")
    options = parser.parse_args()

    keep_freed_memory()
    experiment = Experiment(options)
    experiment.remember_options()
    with progress_bars():
        experiment.finetune()
        for name in options.only:
            if name == "trace":
                experiment.trace()
            elif (experiment.data / f"{name}.json").exists():
                for row in options.rows:
                    experiment.report(name, row)
    tables = "\n".join(experiment.tables())
    (experiment.work / "tables.md").write_text(tables)
    print(tables)


if __name__ == "__main__":
    try:
        main()
    except cskspec.CskspecError as error:
        raise SystemExit(str(error)) from None
