"""A model as files: where it is, which of its files count, and which model it is."""

import glob
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cskspec.errors import Diagnostic, RunError
from cskspec.storage import cache
from cskspec.storage.cache import content_hash
from cskspec.storage.files import replacing
from cskspec.storage.fingerprint import (
    SENTENCEPIECE_FILES,
    TOKENIZER_FILES,
    bare_name,
    read_json,
    remembered,
    tensor_hashes,
    tokenizer_hash,
    weights_hash,
)
from cskspec.storage.layout import StoredTensor, read_layout
from cskspec.storage.stamps import Stamp

TASK_FILE = "cskspec_task.json"
APPLIED_FILE = "cskspec_patches.json"
WEIGHTS_FILE = "model.safetensors"
INDEX_FILE = "model.safetensors.index.json"
CHAT_FILES = ("chat_template.jinja", "chat_template.json", "additional_chat_templates/*.jinja")
TEXT_FILES = ("generation_config.json", *TOKENIZER_FILES, *CHAT_FILES)
COMPANION_FILES = ("config.json", TASK_FILE, APPLIED_FILE, *TEXT_FILES)
# tokenizer.json stands in for the first ones, and no tokenizer reads the last.
SPARE_FILES = (*SENTENCEPIECE_FILES, "vocab.json", "merges.txt", "chat_template.json")


class SavedTask(BaseModel):
    """How a fine-tuned model expects to be asked about a statement."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)

    template: str = Field(pattern=r"\{statement\}")
    true_label: str = Field(min_length=1)
    false_label: str = Field(min_length=1)


def save_task(folder: Path, task: SavedTask) -> None:
    with replacing(folder / TASK_FILE) as temporary:
        temporary.write_text(task.model_dump_json(indent=2) + "\n", encoding="utf-8")


@dataclass(frozen=True)
class Checkpoint:
    name: str  # as the user gave it
    folder: Path
    config: dict[str, Any] = field(repr=False)
    shards: tuple[Path, ...] = field(repr=False)  # the weight files that transformers would load
    stamps: tuple[Stamp, ...] = field(repr=False, compare=False)  # whoever reads the files checks them `unchanged`
    # What `patch.apply.stacked` lays over those files: the patches, and the hashes of the tensors that they change.
    patches: tuple[Path, ...] = ()
    changed: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def root(self) -> "Checkpoint":
        """The model as its files hold it."""
        return replace(self, patches=(), changed={}) if self.patches else self

    @cached_property
    def tensors(self) -> dict[str, StoredTensor]:
        """The stored tensors, by their names without the base model's prefix."""
        tensors: dict[str, StoredTensor] = {}
        for shard in self.shards:
            with _reading(shard):
                tensors |= {bare_name(name): tensor for name, tensor in read_layout(shard).tensors.items()}
        return tensors

    @cached_property
    def fingerprint(self) -> str:
        """Names the weights and the tokens. Saving the model again does not change it."""
        return self.fingerprint_with(self.changed)

    def fingerprint_with(self, changed: Mapping[str, str]) -> str:
        """The fingerprint that the model would have if the named tensors' bytes had these content hashes."""
        with _reading(self.folder):
            tensors = self.tensors
            hashes = {bare_name(name): value for shard in self.shards for name, value in tensor_hashes(shard).items()}
            hashes |= {bare_name(name): value for name, value in changed.items()}
            described = {tensor.name: (tensor.dtype, tensor.shape, hashes[name]) for name, tensor in tensors.items()}
            return cache.key(weights_hash(described), tokenizer_hash(self.folder))

    @cached_property
    def identity(self) -> str:
        """Names all that decides the model's answers, its settings too: the key for what is computed from it."""
        files = self.text_files
        with _reading(self.folder):
            text = remembered("file-hashes", files, lambda: content_hash(file.read_bytes() for file in files))
        config = {name: value for name, value in self.config.items() if name != "transformers_version"}
        return cache.key(self.fingerprint, config, text, self.task and self.task.model_dump())

    @cached_property
    def task(self) -> SavedTask | None:
        file = self.folder / TASK_FILE
        with _reading(file):
            return SavedTask.model_validate_json(file.read_bytes()) if file.is_file() else None

    @property
    def origin(self) -> str:
        """The last part of its name, or of the name that it had before `apply` copied it."""
        with suppress(OSError, ValueError, KeyError):
            return str(read_json(self.folder / APPLIED_FILE)["origin"])
        return PurePath(self.name).name

    @property
    def text_files(self) -> list[Path]:
        """The tokenizer, the chat templates and the generation settings."""
        return self._matching(TEXT_FILES)

    @property
    def files(self) -> list[Path]:
        """Everything that a copy of the model needs."""
        entry = self.folder / _entry_file(self.folder, self.config)
        return list(dict.fromkeys([*self._matching(COMPANION_FILES), entry, *self.shards]))

    def _matching(self, patterns: tuple[str, ...]) -> list[Path]:
        return [file for pattern in patterns for file in sorted(self.folder.glob(pattern)) if file.is_file()]


def locate(
    name: str,
    revision: str | None = None,
    relative_to: Path = Path(),
    vet: Callable[[dict[str, Any]], object] = lambda _config: None,
) -> Checkpoint:
    """Find a model by its folder or, failing that, by its hub id. `vet` may refuse a download on seeing its config."""
    with _reading(Path(name)):
        folder = relative_to / Path(name).expanduser()
        if not folder.is_dir():
            if name.startswith((".", "~")) or Path(name).is_absolute() or folder.exists():
                hint = "Name the folder that holds config.json. A path in a spec is relative to the spec."
                raise RunError(Diagnostic("model-not-found", f"{folder} is not a folder", hint))
            folder = _download(name, revision, vet)

    folder = folder.resolve()
    config = _read_config(folder)
    if not config:
        hint = "Name a model that transformers saved, with `save_pretrained`."
        raise RunError(Diagnostic("not-a-model", f"{name} has no config.json", hint))
    if (folder / "adapter_config.json").exists():
        hint = "Merge the adapter into the weights, or move it to a folder of its own."
        raise RunError(Diagnostic("not-a-model", f"{name} holds an adapter, which would change its answers", hint))
    shards = tuple(folder / shard for shard in _shard_names(folder, config))
    if missing := [shard.name for shard in shards if not shard.is_file()]:
        hint = (
            "Pickled weights such as pytorch_model.bin can run code and are never read: convert them with "
            "`save_pretrained`. If a download was cut short, run again with the network up."
        )
        raise RunError(Diagnostic("no-safetensors", f"{name} has no {missing[0]}", hint))
    return Checkpoint(name, folder, config, shards, tuple(map(Stamp.of, (folder / "config.json", *shards))))


def _download(name: str, revision: str | None, vet: Callable[[dict[str, Any]], object]) -> Path:
    from cskspec.storage.hub import download  # slow to import, and a local model does not need it

    folder = download(name, revision, COMPANION_FILES, spare=SPARE_FILES, quietly=True)
    commit, config = folder.name, _read_config(folder)
    if not config:
        return folder
    vet(config)

    def fetch(files: list[str]) -> None:
        if absent := [glob.escape(file) for file in files if not (folder / file).is_file()]:
            download(name, commit, absent)

    if not (folder / (entry := _entry_file(folder, config))).is_file():
        fetch([entry, INDEX_FILE])
    if (folder / _entry_file(folder, config)).is_file():
        fetch(_shard_names(folder, config))
    return folder


def _read_config(folder: Path) -> dict[str, Any]:
    with _reading(folder / "config.json"):
        config = read_json(folder / "config.json")
        if "configuration_files" in config:  # transformers would obey that file, which nothing here has checked
            raise ValueError("it points to another config, under `configuration_files`")
        if not isinstance(config.get("model_type", ""), str):
            raise ValueError("its `model_type` is not a name")
        return config


def _entry_file(folder: Path, config: Mapping[str, Any]) -> str:
    """The weights or their index, in transformers' order of preference."""
    sharded = (folder / INDEX_FILE).is_file() and not (folder / WEIGHTS_FILE).is_file()
    return str(config.get("transformers_weights") or (INDEX_FILE if sharded else WEIGHTS_FILE))


def _shard_names(folder: Path, config: Mapping[str, Any]) -> list[str]:
    entry = _entry_file(folder, config)
    with _reading(folder / entry):
        indexed = entry.endswith(".index.json")
        names = sorted(set(read_json(folder / entry)["weight_map"].values())) if indexed else [entry]
        for name in [entry, *names]:
            if Path(name).name != name or not name.endswith((".safetensors", ".safetensors.index.json")):
                raise ValueError(f"{name!r} is not a safetensors file in the model's own folder")
    return names


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Report a model's file that is unreadable, or whose JSON is not of the expected shape."""
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        reason = str(error)
        if isinstance(error, ValidationError):
            reason = "; ".join(" ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors())
        elif isinstance(error, KeyError):
            reason = f"{error} is missing"
        hint = "Save or download the model again. In a git clone, run `git lfs pull`."
        raise RunError(Diagnostic("model-unreadable", f"could not read {path}: {reason}", hint)) from error
