"""A family that a spec describes. The description is tried on the model before anything rests on it."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from cskspec.engine.families import Family, residual_scale
from cskspec.engine.forest import Forest
from cskspec.engine.projection import as_matrix
from cskspec.engine.runner import Runner
from cskspec.errors import Diagnostic, SpecError
from cskspec.spec import FamilyDescription

_LENGTH, _SHARED = 24, 8  # tokens in each trial prompt, and those that they have in common


def family_from(description: FamilyDescription, config: Mapping[str, Any]) -> Family:
    if config.get("is_encoder_decoder"):
        raise _misfit("this model has an encoder", "Only a decoder can be described. A T5 needs no `family`.")
    return Family(**description.model_dump(exclude={"exit"}), exit=tuple(description.exit))


def require_fit(network: PreTrainedModel, family: Family, runner: Callable[[], Runner]) -> None:
    """`runner` makes the exact one, which it can only do once the names are known to be sound."""
    _require_parts(network, family)
    try:
        with torch.no_grad():
            _require_same_logits(runner())
            _require_direct_projection(runner())
    except (TypeError, ValueError, LookupError, AttributeError, RuntimeError, StopIteration) as error:
        reason = str(error).partition("\n")[0] or type(error).__name__
        hint = "Check `exit` and `mlp`. If they are right, this family is not of the usual shape."
        raise _misfit(f"the model cannot be run block by block as described: {reason}", hint) from error


def _require_parts(network: PreTrainedModel, family: Family) -> None:
    blocks = _part(network, family.blocks, "blocks")
    if not isinstance(blocks, nn.ModuleList) or not blocks:
        lists = (name for name, module in network.named_modules() if isinstance(module, nn.ModuleList))
        raise _misfit(f"`blocks`: {family.blocks} is not a list of blocks", f"Try {next(lists, 'another name')}.")
    for name in family.exit:
        _part(network, name, "exit")
    shapes = set()
    for block in blocks:
        for key in ("attention", "projection", "mlp", "norm_after"):
            _part(block, getattr(family, key) or "", key)
        matrix = block.get_submodule(family.projection)
        shapes.add(_shape(matrix))
    width, shape = network.config.hidden_size, shapes.pop()
    if shapes or shape is None or shape[0] != width:
        fitting = [name for name, module in blocks[0].named_modules() if (_shape(module) or (0,))[0] == width]
        message = f"`projection`: {family.projection} is not a matrix with {width} outputs and one shape in all blocks"
        raise _misfit(message, f"Name the MLP's output matrix. A block has these: {', '.join(fitting)}.")
    if f"{family.projection}.".startswith(f"{family.attention}."):
        raise _misfit(f"`projection`: {family.projection} lies in the attention", "Name the MLP's output matrix.")


def _part(owner: nn.Module, name: str, key: str) -> nn.Module:
    modules: dict[str, nn.Module] = dict(owner.named_modules())
    if name not in modules:
        near = name
        while near not in modules:
            near = near.rpartition(".")[0]
        found = ", ".join(f"{near}.{child}".lstrip(".") for child, _ in modules[near].named_children())
        raise _misfit(f"`{key}`: there is no module {name}", f"There are these: {found or near}.")
    return modules[name]


def _shape(module: nn.Module) -> tuple[int, ...] | None:
    """A matrix's outputs and inputs."""
    if not isinstance(module, nn.Linear | Conv1D):
        return None
    return tuple(as_matrix(module).shape)


def _prompts(runner: Runner) -> Tensor:
    """`[2, length]`. They branch, as the prompts in a forest do."""
    vocabulary = len(runner.model.get_output_embeddings().weight)
    prompts = torch.randint(vocabulary, (2, _LENGTH), generator=torch.Generator().manual_seed(0))
    prompts[1, :_SHARED] = prompts[0, :_SHARED]
    return prompts


def _require_same_logits(runner: Runner) -> None:
    forest, prompts = Forest(), _prompts(runner)
    nodes = [node for prompt in prompts.tolist() for node in forest.add(prompt)[1::2]]
    ours = runner.logits(runner.states(forest, nodes)).float()
    stock = runner.model(prompts.to(runner.device), use_cache=False).logits[:, 1::2].flatten(0, 1).to(ours)
    if not _is_close(ours - ours.mean(1, keepdim=True), stock - stock.mean(1, keepdim=True), runner):
        hint = "List under `exit` all that stands between the last block and the head, and check `mlp`."
        raise _misfit("run as described, the model does not give its own logits", hint)


def _require_direct_projection(runner: Runner) -> None:
    """What is added to the projection's output must reach the residual stream as the solvers expect."""
    forest = Forest()
    forest.add(_prompts(runner)[0].tolist())
    run, outputs = runner.start(forest), []

    def negate(_keys: Tensor, output: Tensor) -> Tensor:
        outputs.append(output[: len(forest)])
        return -output

    plain = run.through(run.embed(), range(1))
    with runner.tapped("projection", {0: negate}):
        moved = run.through(run.embed(), range(1)) - plain
    norm = runner.blocks[0].get_submodule(runner.family.norm_after) if runner.family.norm_after else nn.Identity()
    expected = (norm(-outputs[0]) - norm(outputs[0])) * residual_scale(runner.model.config)
    if not _is_close(moved, expected.to(moved.device), runner):
        hint = "Name the MLP's last matrix, and give `norm_after` if and only if a norm follows that."
        raise _misfit(f"the output of {runner.family.projection} does not reach the block's output as described", hint)


def _is_close(found: Tensor, expected: Tensor, runner: Runner) -> bool:
    tolerance = 2e-3 if runner.dtype == torch.float32 else 0.1
    return bool((found.float() - expected.float()).norm() <= tolerance * expected.float().norm())


def _misfit(message: str, hint: str) -> SpecError:
    return SpecError(Diagnostic("wrong-family", f"`model.family` does not fit: {message}", hint))
