"""Files from the Hugging Face hub, or from its cache when the hub is out of reach."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from huggingface_hub import errors, snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars

from cskspec.errors import Diagnostic, RunError


def download(
    name: str, revision: str | None, patterns: Sequence[str], *, spare: Sequence[str] = (), quietly: bool = False
) -> Path:
    """Fetch the repository's files that match, and give the folder of their commit.

    Offline, the cache may lack those of `patterns` that are `spare`. Without any other, such as a chat template that a
    cut download missed, the model could load and give other answers.
    """
    try:
        with disable_progress_bars() if quietly else nullcontext():  # the hub draws them even for no download
            try:
                return Path(snapshot_download(name, revision=revision, allow_patterns=list(patterns)))
            except errors.IncompleteSnapshotError:
                needed = [pattern for pattern in patterns if pattern not in spare]
                return Path(snapshot_download(name, revision=revision, allow_patterns=needed, local_files_only=True))
    except Exception as error:  # the hub lets its HTTP client's errors through, and changes client between releases
        raise RunError(_explain(error, name, revision)) from error


def _explain(error: Exception, name: str, revision: str | None) -> Diagnostic:
    match error:
        case errors.GatedRepoError():  # before RepositoryNotFoundError, which it extends
            hint = "Accept its terms on the hub, then run `hf auth login` or set HF_TOKEN."
            return Diagnostic("model-gated", f"the model {name} is gated, and you have no access", hint)
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            hint = "Check the spelling. For a private model, run `hf auth login` or set HF_TOKEN."
            return Diagnostic("model-not-found", f"{name} is neither a folder nor a model on the hub", hint)
        case errors.RevisionNotFoundError():
            hint = "Name one of its branches, tags or commits."
            return Diagnostic("revision-not-found", f"the model {name} has no revision {revision}", hint)
        case errors.IncompleteSnapshotError():
            message = f"the hub's cache holds only part of {name}, and the hub cannot be reached"
            return Diagnostic("model-unreachable", message, "Run once with the network up and HF_HUB_OFFLINE unset.")
        case errors.LocalEntryNotFoundError():
            message = f"{name} is not a folder, is not in the hub's cache, and the hub cannot be reached"
            return Diagnostic("model-unreachable", message, "Check the name, the network and HF_HUB_OFFLINE.")
        case _:
            hint = "Check the network and the free space, then try again."
            return Diagnostic("model-unreachable", f"could not download {name}: {error}", hint)
