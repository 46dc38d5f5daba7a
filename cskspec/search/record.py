"""What a search found, and its table. It needs no torch."""

from collections.abc import Iterator
from pathlib import Path

from cskspec.errors import Diagnostic
from cskspec.report.record import Record
from cskspec.report.wording import counted, layer_list
from cskspec.spec.entry import Token


class Scores(Record):
    f1: float  # over all the `fix` and `keep` entries; other entries than statements count by the share right
    efficacy: float
    relapse: float | None = None  # among the entries that were held back, if there are any


class Trial(Scores):
    number: int  # from one
    token: Token
    layers: tuple[int, ...]
    rule: str  # that gave the layers
    settings: dict[str, int | float]  # the others that were searched


class Tuning(Record):
    trials: list[Trial]
    points: int  # how many there are to try
    base_f1: float
    held_back: int  # entries
    warnings: list[Diagnostic]
    spec: Path  # the file that pins the winner

    @property
    def winner(self) -> Trial:
        return best_of(self.trials)

    def table(self) -> Iterator[str]:
        """Lines of text, with a star at the winner and scores in percent."""
        winner = self.winner
        rows = [["", "trial", "token", "layers", *winner.settings, "F1", "efficacy", "relapse", "rule"]]
        for trial in self.trials:
            place = [str(trial.number), trial.token, layer_list(trial.layers)]
            settings = [f"{value:g}" for value in trial.settings.values()]
            scores = [
                "-" if each is None else f"{100 * each:.2f}" for each in (trial.f1, trial.efficacy, trial.relapse)
            ]
            rows.append(["*" * (trial is winner), *place, *settings, *scores, trial.rule])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for *cells, rule in rows:
            yield "  ".join([*map(str.rjust, cells, widths), rule])

    def summary(self) -> str:
        return (
            f"Trial {self.winner.number} wins, with F1 {100 * self.winner.f1:.2f} against the base model's "
            f"{100 * self.base_f1:.2f}. Tried {len(self.trials):,} of {counted(self.points, 'setting')}, "
            f"with {counted(self.held_back, 'entry', 'entries')} held back."
        )


def best_of(trials: list[Trial]) -> Trial:
    """In a tie the earliest, so that the rules' own choice stands unless something beats it."""
    return max(trials, key=lambda trial: trial.f1)
