"""MEMIT_CSK and causal tracing as the paper has them: one edit at a time, on stock transformers, with hooks.

The fast path is tested against this, and the benchmark times it as the baseline. It shares no code with the package.
"""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch
from transformers.pytorch_utils import Conv1D


@dataclass
class PlainEdit:
    prompts: list  # token lists, the bare prompt first
    positions: list  # of the edited token in each
    answer: list
    essence: list  # "<role> is a:"
    essence_position: int


def plain_edit(tokenizer, statement, role, answer, prefixes=(), template="{}:"):
    """`role` is the (start, end) of the edited words in `statement`."""
    prompts, positions = [], []
    for lead in ["", *(f"{prefix}. " for prefix in prefixes)]:
        prompts.append(tokenizer.encode(template.format(lead + statement)))
        positions.append(len(tokenizer.encode(lead + statement[: role[1]])) - 1)
    words = statement[role[0] : role[1]]
    answer_tokens = tokenizer.encode(template.format(statement) + answer)[len(prompts[0]) :]
    essence = tokenizer.encode(f"{words} is a:")
    return PlainEdit(prompts, positions, answer_tokens, essence, len(tokenizer.encode(words)) - 1)


@contextmanager
def hooked(module, change):
    """`change(input, output)` gives the module's new output."""

    def hook(_module, inputs, result):
        if isinstance(result, tuple):
            return (change(inputs, result[0]), *result[1:])
        return change(inputs, result)

    with module.register_forward_hook(hook):
        yield


def padded(sequences):
    width = max(map(len, sequences))
    tokens = torch.tensor([[*sequence, *[0] * (width - len(sequence))] for sequence in sequences])
    mask = torch.tensor([[1] * len(sequence) + [0] * (width - len(sequence)) for sequence in sequences])
    return {"input_ids": tokens, "attention_mask": mask, "use_cache": False}


def find_target(model, block, edit, *, rate=0.5, steps=19, kl_weight=0.0625, decay=0.5, clamp=0.75):
    """The vector to add to `block`'s output, and the hidden state that it is added to."""
    batch = padded([*(prompt + edit.answer[:-1] for prompt in edit.prompts), edit.essence])
    rows, positions = torch.arange(len(edit.prompts) + 1), torch.tensor([*edit.positions, edit.essence_position])
    delta = torch.zeros(model.config.hidden_size, requires_grad=True)
    optimizer = torch.optim.Adam([delta], lr=rate)
    state = original = None

    def add_delta(_inputs, hidden):
        nonlocal state
        state = hidden[0, positions[0]].detach()
        return hidden.index_put((rows, positions), delta.expand(len(rows), -1), accumulate=True)

    for _ in range(steps):
        with hooked(block, add_delta):
            logits = model(**batch).logits
        surprise = 0
        for row, prompt in enumerate(edit.prompts):
            predictions = logits[row, len(prompt) - 1 : len(prompt) - 1 + len(edit.answer)]
            surprise += torch.nn.functional.cross_entropy(predictions, torch.tensor(edit.answer))
        essence = logits[-1, edit.essence_position].log_softmax(-1)
        original = essence.detach() if original is None else original
        divergence = (essence.exp() * (essence - original)).sum()
        loss = surprise / len(edit.prompts) + kl_weight * divergence + decay * delta.norm() / state.norm() ** 2
        if loss < 0.05:
            break
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            delta *= min(1.0, clamp * state.norm() / delta.norm())
    return delta.detach(), state


@torch.no_grad()
def activations(model, module, tokens):
    """A module's input and output at each of `tokens`."""
    seen = []
    with hooked(module, lambda inputs, output: seen.append((inputs[0], output)) or output):
        model(torch.tensor([tokens]), use_cache=False)
    return tuple(each.reshape(len(tokens), -1) for each in seen[0])


def second_moment(model, projection, texts):
    keys = torch.cat([activations(model, projection, list(text))[0] for text in texts]).double()
    return keys.T @ keys / len(keys)


@torch.no_grad()
def update_weights(model, projections, last_block, edits, goals, costs):
    """Change the `projections` in place so that `last_block`'s output at each edit moves to its goal."""
    for done, (projection, cost) in enumerate(zip(projections, costs, strict=True)):
        keys, reached = [], []
        for edit in edits:
            pairs = zip(edit.prompts, edit.positions, strict=True)
            bare, *prefixed = (activations(model, projection, prompt)[0][position] for prompt, position in pairs)
            keys.append((bare + torch.stack(prefixed).mean(0)) / 2 if prefixed else bare)
            reached.append(activations(model, last_block, edit.prompts[0])[1][edit.positions[0]])
        K = torch.stack(keys, dim=1).double()
        R = (torch.stack(goals, dim=1) - torch.stack(reached, dim=1)).double() / (len(projections) - done)
        change = R @ K.T @ torch.linalg.inv(cost.double() + K @ K.T)
        projection.weight += (change.T if isinstance(projection, Conv1D) else change).float()


def seq2seq_logits(model, source, answer, hooks=(), rows=1):
    """`[rows, answer, vocabulary]` from an encoder-decoder model, with each `(module, change)` hooked."""
    written = [model.config.decoder_start_token_id, *answer[:-1]]
    with ExitStack() as stack:
        for module, change in hooks:
            stack.enter_context(hooked(module, change))
        return model(torch.tensor([source] * rows), decoder_input_ids=torch.tensor([written] * rows)).logits


@torch.no_grad()
def seq2seq_trace(model, modules, source, answer, span, noise, position, *, window=1, severed=()):
    """As `trace`, at one `position` of the stack that the `modules` belong to. The noise is on the source."""

    def corrupt(_inputs, embeddings):
        embeddings = embeddings.clone()
        embeddings[1:, span.start : span.stop] += noise
        return embeddings

    def probabilities(hooks):
        logits = seq2seq_logits(model, source, answer, [(model.encoder.embed_tokens, corrupt), *hooks], 1 + len(noise))
        rows = logits.softmax(-1)[:, range(len(answer)), list(answer)].prod(-1)
        return rows[0], rows[1:].mean()

    def overwrite(donor=None):
        def change(_inputs, output):
            output[1:, position] = output[0, position] if donor is None else donor[1:, position]
            return output

        return change

    frozen = {}
    clean, corrupted = probabilities(
        [(module, lambda _, output, module=module: frozen.setdefault(module, output).clone()) for module in severed]
    )
    effects = []
    for first in range(-(window // 2), len(modules) - window // 2):
        hooks = [(module, overwrite()) for module in modules[max(0, first) : first + window]]
        effects.append(probabilities(hooks + [(module, overwrite(frozen[module])) for module in severed])[1])
    return float(clean - corrupted), torch.stack(effects) - corrupted


@torch.no_grad()
def trace(model, blocks, prompt, answer, span, noise, *, window=1, severed=(), positions=None, prior=None):
    """The total effect, and the indirect effects by token and layer. `noise` is `[samples, span, width]`.

    `blocks` has a module for each layer, and a `window` of their outputs is restored. The `severed` modules keep
    their corrupted outputs at the restored token. `prior` maps each label's token to its probability for PMI.
    """
    tokens = torch.tensor([[*prompt, *answer[:-1]]]).expand(1 + len(noise), -1)  # the first row stays clean

    def corrupt(_inputs, embeddings):
        embeddings = embeddings.clone()
        embeddings[1:, span.start : span.stop] += noise
        return embeddings

    def probabilities(hooks):
        with ExitStack() as stack:
            for module, change in [(model.get_input_embeddings(), corrupt), *hooks]:
                stack.enter_context(hooked(module, change))
            predictions = model(tokens, use_cache=False).logits[:, len(prompt) - 1 :].softmax(-1)
        rows = predictions[:, range(len(answer)), list(answer)].prod(-1)
        if prior:
            rows = rows / prior[answer[0]] / sum(predictions[:, 0, label] / prior[label] for label in prior)
        return rows[0], rows[1:].mean()

    def overwrite(position, source=None):
        def change(_inputs, output):
            hidden = output.view(*tokens.shape, -1)  # OPT's MLP works on one flat row
            hidden[1:, position] = hidden[0, position] if source is None else source.view_as(hidden)[1:, position]
            return output

        return change

    frozen = {}
    clean, corrupted = probabilities(
        [(module, lambda _, output, module=module: frozen.setdefault(module, output).clone()) for module in severed]
    )
    positions = range(len(prompt)) if positions is None else positions
    effects = torch.zeros(len(positions), len(blocks))
    for row, position in enumerate(positions):
        for layer in range(len(blocks)):
            first = layer - window // 2
            hooks = [(block, overwrite(position)) for block in blocks[max(0, first) : first + window]]
            hooks += [(module, overwrite(position, frozen[module])) for module in severed]
            effects[row, layer] = probabilities(hooks)[1] - corrupted
    return float(clean - corrupted), effects
