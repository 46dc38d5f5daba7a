"""All that differs between model families: where transformers keeps each part."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from cskspec.errors import Diagnostic, RunError

if TYPE_CHECKING:  # a compile that the cache answers reads this table, and must not wait for transformers
    from transformers import PreTrainedConfig


@dataclass(frozen=True)
class Family:
    blocks: str
    exit: tuple[str, ...]  # what stands between the last block and the head; a model may leave one out
    # Inside a block:
    attention: str
    mlp: str | None  # None where the MLP's matrices lie loose in the block
    projection: str  # the MLP's output matrix, which is what gets edited
    norm_after: str | None = None  # an RMS norm between that matrix and the residual stream
    inputs: tuple[str, ...] = ()  # the MLP's input matrices. Stacked, the rows that the activation takes come first
    # Where there is an encoder, the fields above describe the decoder, whose layers are numbered after the encoder's.
    encoder: "Family | None" = None
    first: int = 0  # the layer of the first block, which only a loaded model can tell

    @property
    def stacks(self) -> tuple["Family", ...]:
        return (self.encoder, self) if self.encoder else (self,)

    def at(self, layer: int) -> "Family":
        """The stack that has `layer`."""
        return self.encoder if self.encoder and layer < self.first else self

    def block_name(self, layer: int) -> str:
        return f"{self.at(layer).blocks}.{layer - self.at(layer).first}"

    @property
    def input(self) -> str:
        return self.inputs[0]

    def module_name(self, layer: int) -> str:
        return f"{self.block_name(layer)}.{self.at(layer).projection}"


_GPT2 = Family("transformer.h", ("transformer.ln_f",), "attn", "mlp", "mlp.c_proj", inputs=("mlp.c_fc",))
_LLAMA = Family(
    "model.layers", ("model.norm",), "self_attn", "mlp", "mlp.down_proj", inputs=("mlp.gate_proj", "mlp.up_proj")
)
_NORMED = replace(_LLAMA, norm_after="post_feedforward_layernorm")
_T5 = Family(
    "decoder.block",
    ("decoder.final_layer_norm",),
    "layer.1.EncDecAttention",  # of the decoder's two, the one by which the prompt reaches it
    "layer.2.DenseReluDense",
    "layer.2.DenseReluDense.wo",
    encoder=Family(
        "encoder.block",
        ("encoder.final_layer_norm",),
        "layer.0.SelfAttention",
        "layer.1.DenseReluDense",
        "layer.1.DenseReluDense.wo",
    ),
)

FAMILIES = {  # by the config's `model_type`
    "gpt2": _GPT2,
    "gptj": replace(_GPT2, projection="mlp.fc_out", inputs=("mlp.fc_in",)),
    "gpt_neox": Family(
        "gpt_neox.layers",
        ("gpt_neox.final_layer_norm",),
        "attention",
        "mlp",
        "mlp.dense_4h_to_h",
        inputs=("mlp.dense_h_to_4h",),
    ),
    "opt": Family(
        "model.decoder.layers",
        ("model.decoder.final_layer_norm", "model.decoder.project_out"),
        "self_attn",
        None,
        "fc2",
        inputs=("fc1",),
    ),
    "phi": replace(_LLAMA, exit=("model.final_layernorm",), projection="mlp.fc2", inputs=("mlp.fc1",)),
    "phi3": replace(_LLAMA, inputs=("mlp.gate_up_proj",)),
    "llama": _LLAMA,
    "mistral": _LLAMA,
    "qwen2": _LLAMA,
    "qwen3": _LLAMA,
    "gemma2": _NORMED,
    "gemma3_text": _NORMED,
    "olmo2": _NORMED,
    "t5": _T5,
    "mt5": _T5,
}


def family_of(model_type: str) -> Family:
    if model_type not in FAMILIES:
        raise RunError(
            Diagnostic(
                "unknown-family",
                f"models of type {model_type!r} are not supported",
                f"Use a model of one of these types: {', '.join(FAMILIES)}. Or describe a decoder under `model`, as in "
                "`family: {blocks: model.layers, exit: model.norm, attention: self_attn, projection: mlp.down_proj}`.",
            )
        )
    return FAMILIES[model_type]


def logit_scale(config: "PreTrainedConfig") -> float:
    """What a model multiplies its head's output by."""
    if getattr(config, "scale_decoder_outputs", False):  # the first T5, whose head is its embedding
        return float(config.hidden_size**-0.5)
    times, over = (getattr(config, name, None) or 1 for name in ("logit_scale", "logits_scaling"))  # Cohere, Granite
    return float(times / over)


def residual_scale(config: "PreTrainedConfig") -> float:
    """What a block multiplies its MLP's output by, as Granite's do."""
    return float(getattr(config, "residual_multiplier", 1))
