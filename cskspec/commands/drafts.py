"""A solved patch that has no verdict yet. It is cached, so a new test or a tighter gate costs only the measuring."""

from dataclasses import dataclass
from pathlib import Path

from cskspec.report.record import Plan
from cskspec.spec import Program
from cskspec.storage import cache
from cskspec.storage.cache import content_hash
from cskspec.storage.checkpoint import Checkpoint
from cskspec.storage.files import replacing
from cskspec.workers import is_alone


@dataclass
class Draft:
    key: str  # the solver's
    path: Path  # a file of this compile's own, which no other can replace while it is being measured
    plan: Plan | None = None  # None until the file holds a patch
    name: str = ""  # of that very patch, since a GPU may solve one spec to other bits each time

    def recall(self) -> None:
        """Take the patch and its plan from the cache, if both are there."""
        if patch := cache.load_bytes("patches", self.key):
            name = self._name_of(patch)
            if plan := cache.load_bytes("plans", name):
                with replacing(self.path) as temporary:
                    temporary.write_bytes(patch)
                self.plan, self.name = Plan.model_validate_json(plan), name

    def remember(self, plan: Plan) -> None:
        """Call this once the patch is in its file."""
        patch = self.path.read_bytes()
        self.plan, self.name = plan, self._name_of(patch)
        cache.store_bytes("patches", self.key, patch)
        cache.store_bytes("plans", self.name, plan.model_dump_json().encode())

    def _name_of(self, patch: bytes) -> str:
        return cache.key(self.key, content_hash([patch]))


def solver_key(program: Program, checkpoint: Checkpoint, device: str | None) -> str:
    """Names all that decides what a method returns."""
    return cache.key(cache.code(), checkpoint.identity, program.model.dtype, device, is_alone(), program.digest)
