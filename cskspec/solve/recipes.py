"""How refinement divides its effort, for each kind of spec."""

from dataclasses import dataclass

from cskspec.solve.curriculum import Mix


@dataclass(frozen=True)
class Recipe:
    mix: Mix
    general_share: float  # of the keys' whitening. The less, the more an edit stays with its exact words
    neighbours_may_move: bool = False  # as long as their answers stay
    reach: float = 1.0  # times the margin. The further past the line a wording is put, the more unlisted ones follow it


RECIPES = {
    "narrow": Recipe(Mix(48, 0, 80, 1.4), general_share=0.25),
    "wide": Recipe(Mix(16, 80, 96, 1.1), general_share=0.7, neighbours_may_move=True, reach=1.6),
}
