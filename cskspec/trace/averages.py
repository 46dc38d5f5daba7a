"""Traces of statements of any length, averaged by named position."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cskspec.prompts.case import Case
from cskspec.report.trace_record import SEVERED, Curve, Estimate, RoleTrace, TraceKind, position_name
from cskspec.spec.entry import ROLES, Token
from cskspec.trace.effects import Effects, Site
from cskspec.trace.sample import Job

FURTHER = "further tokens"
MOST_FURTHER = 4  # stand for the rest, since a trace of every token would grow with the square of the length
POSITIONS = (*(f"{end} {role} token" for role in ROLES for end in ("first", "last")), FURTHER, position_name("last"))

FLAT = 0.1  # a trace is flat if no layer regains this share of the total effect more than another
NO_EFFECT = 0.01
CONFIDENCE = 0.95


def is_flat(total: float, effects: Sequence[float]) -> bool:
    return total < NO_EFFECT or max(effects) - min(effects) < FLAT * total


def named_sites(case: Case, corrupted: Token, kind: TraceKind) -> dict[str, list[Site]]:
    """What to restore for each row of a heat map. A role of one token has it as both its first and its last."""
    positions = {position_name(corrupted): [case.spans[corrupted][-1]]} if kind in SEVERED else _positions(case)
    return {name: [Site(corrupted, at, kind) for at in ats] for name, ats in positions.items() if ats}


def _positions(case: Case) -> dict[str, list[int]]:
    roles = {role: case.spans[role] for role in ROLES if role in case.spans}
    last = len(case.prompt) - 1
    further = range(max((span.stop for span in roles.values()), default=last), last)
    positions = {FURTHER: list(further[:: max(1, math.ceil(len(further) / MOST_FURTHER))])}
    for role, span in roles.items():
        positions |= {f"first {role} token": [span[0]], position_name(role): [span[-1]]}
    return positions | {position_name("last"): [last]}


def average(corrupted: Token, kinds: Sequence[TraceKind], traced: Sequence[tuple[Job, Effects]]) -> RoleTrace:
    """Over jobs that hold this role's `named_sites`. Its `choices` are for the caller to fill in."""
    curves: dict[TraceKind, dict[str, list[Tensor]]] = {kind: defaultdict(list) for kind in kinds}
    overall = []
    for job, effects in traced:
        row = [site.corrupted for site in job.sites].index(corrupted)
        overall.append(torch.stack([effects.clean[row], effects.total[row]]))
        for kind in kinds:
            for name, sites in named_sites(job.case, corrupted, kind).items():
                curves[kind][name].append(effects.indirect[[job.sites.index(site) for site in sites]].mean(0))

    averaged = {
        kind: {
            name: Curve(statements=len(rows[name]), layers=estimates(rows[name])) for name in POSITIONS if rows[name]
        }
        for kind, rows in curves.items()
    }
    probability, total = estimates(overall)
    return RoleTrace(
        corrupted=corrupted,
        statements=len(traced),
        probability=probability,
        total_effect=total,
        flat=all(is_flat(total.mean, rows[position_name(corrupted)].means) for rows in averaged.values()),
        effects=averaged,
        choices={},
    )


def estimates(rows: Sequence[Tensor]) -> list[Estimate]:
    """Each column's mean, with Student's interval."""
    table = torch.stack(list(rows)).double()
    means = table.mean(0).tolist()
    if len(rows) == 1:
        return [Estimate(mean=mean, interval=None) for mean in means]
    reaches = (_critical_t(len(rows) - 1) * table.std(0) / math.sqrt(len(rows))).tolist()
    return [Estimate(mean=mean, interval=(mean - by, mean + by)) for mean, by in zip(means, reaches, strict=True)]


def _critical_t(freedom: int) -> float:
    """With t = sqrt(freedom) tan(angle), the density is a power of cos(angle), on a range that is finite."""
    edges = np.linspace(0, math.pi / 2, 4097)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(CONFIDENCE, mass / mass[-1], edges[1:]))
