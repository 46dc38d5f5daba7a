"""`tune`: searches a spec's open settings, and writes the spec again with the best ones pinned."""

import os
from itertools import count
from os import PathLike
from pathlib import Path

from cskspec.commands.drafts import solver_key
from cskspec.commands.loading import loaded, pose
from cskspec.commands.opening import opened
from cskspec.commands.options import require_options
from cskspec.errors import Diagnostic, RunError, SpecError
from cskspec.progress import track
from cskspec.report.wording import layer_list
from cskspec.search.objective import Objective
from cskspec.search.pinning import pinned
from cskspec.search.record import Trial, Tuning, best_of
from cskspec.search.space import Space, open_keys, space_of
from cskspec.search.study import Study
from cskspec.solve.problem import Problem
from cskspec.spec import Program, Spec, Syntax, format_spec, syntax_of, write_spec
from cskspec.stopwatch import Stopwatch
from cskspec.storage.files import replacing, require_writable
from cskspec.storage.stamps import Stamp
from cskspec.workers import is_leader


def tune(
    spec: Spec | str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    trials: int = 30,
    device: str | None = None,
) -> Tuning:
    """Search by F1 on the `fix` and `keep` entries, and write the winner to the file `output`, which it replaces.

    With no `output`, it takes a free name beside the spec. Every trial is cached, so a search that was stopped, or is
    asked for more trials, goes on from where it was.
    """
    program, checkpoint = opened(spec)
    origin = program.folder / "spec.yaml" if isinstance(spec, Spec) else Path(spec)
    destination = origin.with_stem(f"{origin.stem}.tuned") if output is None else Path(output)
    syntax: Syntax = syntax_of(origin)
    tidy = write_spec(spec, syntax) if isinstance(spec, Spec) else format_spec(spec)  # now, since the file may change
    _require_a_search(program, trials, destination)
    at_first = Stamp.of(destination)

    with loaded(program, checkpoint, device, stopwatch := Stopwatch()) as model:
        whole = pose(program, model, stopwatch)
        if not whole.edits:
            message = "the model gets every `fix` entry right"
            raise _nothing_to_tune(message, "Add some of its mistakes.", program, "fix")
        objective = Objective(whole, model.cache_key(solver_key(program, checkpoint, device)))
        space = space_of(objective.problem, program.locate("edit", "layers"))
        tried = _search(space, objective, trials, program.edit.seed)

    winner = best_of(tried)
    text = pinned(tidy, syntax, _pins(whole, winner), syntax_of(destination), program.folder, destination.parent)
    if output is None or Stamp.of(destination) != at_first:  # what was saved there during the search is not given up
        destination = _free_name(destination, text.encode())
    if is_leader():
        with replacing(destination) as temporary:
            temporary.write_bytes(text.encode())
    return Tuning(
        trials=tried,
        points=len(space.points),
        base_f1=objective.base_f1,
        held_back=len(objective.held_back),
        warnings=[*program.warnings, *_warnings(program, objective, winner)],
        spec=destination,
    )


def _require_a_search(program: Program, trials: int, destination: Path) -> None:
    require_options("tune", {"--trials must be at least 1": trials >= 1})
    if not open_keys(program.edit):
        message = f"the spec pins all that is searched for `{program.edit.method}`"
        raise _nothing_to_tune(message, "Remove from `edit` the keys that are to be searched.", program, "edit")
    syntax_of(destination)
    require_writable(destination.parent)
    if destination.is_dir():
        raise RunError(Diagnostic("output-exists", f"{destination} is a folder", "Name a file, as in `-o best.yaml`."))


def _nothing_to_tune(message: str, hint: str, program: Program, section: str) -> SpecError:
    return SpecError(Diagnostic("nothing-to-tune", message, hint, program.locate(section)))


def _search(space: Space, objective: Objective, trials: int, seed: int) -> list[Trial]:
    study, tried, total = Study(space, seed), [], min(trials, len(space.points))
    for number in range(1, total + 1):
        point = study.ask()
        with track(f"Trial {number} of {total}", 1):
            scores = objective(point)
        study.tell(point, scores.f1)
        token, layers, rule, _ = point.place
        tried.append(
            Trial(number=number, token=token, layers=layers, rule=rule, settings=dict(point.settings), **dict(scores))
        )
    return tried


def _pins(problem: Problem, winner: Trial) -> dict[str, str]:
    """The keys of `edit` that make a compile do as the winner did, as they are written."""
    edit, pins = problem.settings, {}
    if edit.token == "auto" and not edit.prefer and problem.uses_closed_form:
        fixes = [each.case for each in problem.given if each.part == "fix"]
        # `token` refuses an entry that lacks the role.
        in_all = all(case.entry.token or winner.token in case.spans for case in fixes)
        pins["token" if in_all else "prefer"] = str(winner.token)
    if "layers" in open_keys(edit):
        pins["layers"] = layer_list(winner.layers)
    return pins | {key: f"{value:g}" for key, value in winner.settings.items()}


def _free_name(first: Path, content: bytes) -> Path:
    """`first`, or failing that a numbered name. A file that holds this very content is as good as none."""
    names = (first.with_stem(f"{first.stem}-{number}") if number > 1 else first for number in count(1))
    return next(
        name for name in names if (name.read_bytes() == content if name.is_file() else not os.path.lexists(name))
    )


def _warnings(program: Program, objective: Objective, winner: Trial) -> list[Diagnostic]:
    warnings = []
    if not objective.held_back:
        message = "no entry was held back, so the search could not see what an edit breaks"
        hint = "Add entries that the model gets right under `keep`, or point `fix` at a whole labelled file."
        warnings.append(Diagnostic("nothing-held-back", message, hint, program.locate("keep"), "warning"))
    if winner.f1 <= objective.base_f1:
        message, hint = "no trial did better than the base model", "Allow more `--trials`, or try another `method`."
        warnings.append(Diagnostic("no-gain", message, hint, program.locate("edit"), "warning"))
    return warnings
