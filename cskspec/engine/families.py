"""All that differs between model families: where transformers keeps each part."""

from dataclasses import dataclass, replace

from cskspec.errors import Diagnostic, RunError


@dataclass(frozen=True)
class Family:
    blocks: str
    exit: tuple[str, ...]  # what stands between the last block and the head; a model may leave one out
    # Inside a block:
    attention: str
    mlp: str | None  # None where the MLP's matrices lie loose in the block
    projection: str  # the MLP's output matrix, which is what gets edited
    norm_after: str | None = None  # an RMS norm between that matrix and the residual stream

    def module_name(self, layer: int) -> str:
        return f"{self.blocks}.{layer}.{self.projection}"


_GPT2 = Family("transformer.h", ("transformer.ln_f",), "attn", "mlp", "mlp.c_proj")
_LLAMA = Family("model.layers", ("model.norm",), "self_attn", "mlp", "mlp.down_proj")
_NORMED = replace(_LLAMA, norm_after="post_feedforward_layernorm")

FAMILIES = {  # by the config's `model_type`
    "gpt2": _GPT2,
    "gptj": replace(_GPT2, projection="mlp.fc_out"),
    "gpt_neox": Family("gpt_neox.layers", ("gpt_neox.final_layer_norm",), "attention", "mlp", "mlp.dense_4h_to_h"),
    "opt": Family(
        "model.decoder.layers",
        ("model.decoder.final_layer_norm", "model.decoder.project_out"),
        "self_attn",
        None,
        "fc2",
    ),
    "phi": replace(_LLAMA, exit=("model.final_layernorm",), projection="mlp.fc2"),
    "phi3": _LLAMA,
    "llama": _LLAMA,
    "mistral": _LLAMA,
    "qwen2": _LLAMA,
    "qwen3": _LLAMA,
    "gemma2": _NORMED,
    "gemma3_text": _NORMED,
    "olmo2": _NORMED,
}


def family_of(model_type: str) -> Family:
    if model_type not in FAMILIES:
        raise RunError(
            Diagnostic(
                "unknown-family",
                f"models of type {model_type!r} are not supported",
                f"Use a model of one of these types: {', '.join(FAMILIES)}.",
            )
        )
    return FAMILIES[model_type]
