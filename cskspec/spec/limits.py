"""Bounds on input, far above real use. Below them, time and memory grow in step with the input."""

from cskspec.errors import Diagnostic, Location, SpecError

MAX_FILE_BYTES = 128 * 2**20
MAX_ENTRIES = 1_000_000  # in one spec, with its data files
MAX_TEXT_LENGTH = 100_000  # characters in one statement, prompt, answer or message
MAX_NESTING = 20
MAX_ALIASED_BYTES = 16 * 2**20  # what a YAML file's aliases repeat, all together
MAX_LAYER = 999


def too_many_entries(location: Location) -> SpecError:
    return SpecError(Diagnostic("too-large", f"there are more than {MAX_ENTRIES:,} entries", "Use fewer.", location))
