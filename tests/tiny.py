"""Real transformers models and tokenizers, small enough to make on the spot."""

import json
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, PreTrainedTokenizerFast

WIDTH, INNER_WIDTH, LAYERS, HEADS, POSITIONS, WINDOW = 64, 256, 4, 4, 256, 8
INITIAL_SCALE = 0.15  # at the usual 0.02, so narrow a model says much the same whatever it is asked

GROUPED = {"intermediate_size": INNER_WIDTH, "num_key_value_heads": 2, "head_dim": WIDTH // HEADS}
ALTERNATING = {
    "sliding_window": WINDOW,
    "layer_types": ["sliding_attention", "full_attention"] * (LAYERS // 2),
}
FAMILIES = {
    "gpt2": {},
    "gptj": {"rotary_dim": 8},
    "gpt_neox": {"intermediate_size": INNER_WIDTH},
    "opt": {"ffn_dim": INNER_WIDTH, "word_embed_proj_dim": WIDTH, "init_std": INITIAL_SCALE},
    "phi": {"intermediate_size": INNER_WIDTH},
    "phi3": GROUPED | {"sliding_window": WINDOW, "original_max_position_embeddings": POSITIONS},
    "llama": GROUPED,
    "mistral": GROUPED | {"sliding_window": WINDOW},
    "qwen2": GROUPED | ALTERNATING | {"use_sliding_window": True},
    "qwen3": GROUPED | ALTERNATING | {"use_sliding_window": True},
    "gemma2": GROUPED | ALTERNATING | {"query_pre_attn_scalar": WIDTH // HEADS},
    "gemma3_text": GROUPED | ALTERNATING | {"query_pre_attn_scalar": WIDTH // HEADS},
    "olmo2": GROUPED,
}
GATED = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
ENCODER_DECODERS = {"t5": ("t5", GATED), "first_t5": ("t5", {}), "mt5": ("mt5", GATED)}  # with their `model_type`
UNLISTED = {  # which a spec must describe
    "granite": GROUPED | {"residual_multiplier": 0.5, "logits_scaling": 2.0},
    "cohere": GROUPED,
    "gpt_bigcode": {},
    "bloom": {},
}
SENTENCEPIECE_FAMILIES = {"llama", "mistral", "phi3", "gemma2", "gemma3_text"}

WORDS = """
true false yes no a an the is are was has have can not and or of in on at to for from with it this that what where
who which how i you we they user assistant system cat cats dog dogs bird birds fish cow cows horse spider wolf mouse
child man woman people water fire oil soil ice snow rain sun moon stone wood glass paper milk bread apple grass tree
house door table chair oven fridge car road river city south north new legs wings air food eat eats drink drinks chase
chases absorbs melts burns breaks needs makes walks lives lies kept saw fly swim extinguishes hot cold wet dry big small
red green blue one two three four six eight
"""

END_OF_TURN = "<|end|>"
CHAT_TEMPLATE = (
    "{{ bos_token }}<|system|>\nToday is {{ strftime_now('%d %b %Y') }}.<|end|>\n"
    "{% for message in messages %}<|{{ message['role'] }}|>\n{{ message['content'] }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>\n{% endif %}"
)


def tiny_model(family, folder, *, dtype=torch.float32, chat=False, seed=0, add_eos=False) -> Path:
    """Save a random model of a family in FAMILIES, ENCODER_DECODERS or UNLISTED, with its tokenizer.

    SENTENCEPIECE_FAMILIES add BOS and the others do not. With `add_eos`, any tokenizer ends each text with EOS.
    """
    if family in ENCODER_DECODERS:
        return _tiny_t5(*ENCODER_DECODERS[family], folder, dtype, seed)
    tokenizer = tiny_tokenizer(sentencepiece=family in SENTENCEPIECE_FAMILIES, chat=chat, add_eos=add_eos)
    config = AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer),
        hidden_size=WIDTH,
        num_hidden_layers=LAYERS,
        num_attention_heads=HEADS,
        max_position_embeddings=POSITIONS,
        initializer_range=INITIAL_SCALE,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=None,
        **(FAMILIES | UNLISTED)[family],
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = AutoModelForCausalLM.from_config(config)
    if chat:
        model.generation_config.eos_token_id = [tokenizer.eos_token_id, tokenizer.convert_tokens_to_ids(END_OF_TURN)]
    model.to(dtype).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)


def _tiny_t5(model_type, options, folder, dtype, seed):
    """LAYERS blocks in each stack. Its tokenizer, as T5's, adds EOS and no BOS."""
    tokenizer = tiny_tokenizer(sentencepiece=True, add_eos=True, add_bos=False)
    config = AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        d_model=WIDTH,
        d_ff=INNER_WIDTH,
        d_kv=WIDTH // HEADS,
        num_layers=LAYERS,
        num_decoder_layers=LAYERS,
        num_heads=HEADS,
        eos_token_id=tokenizer.eos_token_id,
        decoder_start_token_id=0,
        **options,
    )
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        model = AutoModelForSeq2SeqLM.from_config(config)
        model.shared.weight *= INITIAL_SCALE
        if options:  # as Flan-T5 has it; transformers ties the two whatever the config says
            model.lm_head.weight = torch.nn.Parameter(INITIAL_SCALE * torch.randn_like(model.shared.weight))
        for stack in (model.encoder, model.decoder):  # as it starts, the bias hardly tells positions apart
            stack.block[0].layer[0].SelfAttention.relative_attention_bias.weight.normal_()
    model.to(dtype).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)


def tiny_tokenizer(*, sentencepiece, chat=False, add_eos=False, add_bos=True):
    """Each of WORDS, capitalised or not, is one token after a space. Other text falls back to pieces and bytes."""
    bos, eos = ("<s>", "</s>") if sentencepiece else ("<|endoftext|>", "<|endoftext|>")
    tokenizer = _sentencepiece(["<unk>", bos, eos]) if sentencepiece else _byte_level([eos])
    tokenizer.post_processor = processors.TemplateProcessing(
        single=[bos] * (sentencepiece and add_bos) + ["$A"] + [eos] * add_eos,
        special_tokens=[(token, tokenizer.token_to_id(token)) for token in sorted({bos, eos})],
    )
    wrapped = PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token=bos, eos_token=eos, model_max_length=POSITIONS
    )
    if chat:
        wrapped.add_tokens(["<|system|>", "<|user|>", "<|assistant|>", END_OF_TURN], special_tokens=True)
        wrapped.chat_template = CHAT_TEMPLATE
    return wrapped


def _byte_level(special_tokens):
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer = _trained(splitter, special_tokens, pre_tokenizers.ByteLevel.alphabet())
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _sentencepiece(special_tokens):
    byte_tokens = [f"<0x{byte:02X}>" for byte in range(256)]
    printable = [chr(code) for code in range(ord("!"), ord("~") + 1)]
    trained = _trained(pre_tokenizers.Metaspace(), special_tokens + byte_tokens, printable)
    # The trainer can only reserve the bytes as special tokens, so the tokenizer is made again with ordinary ones.
    learnt = json.loads(trained.to_str())["model"]
    merges = [tuple(merge) for merge in learnt["merges"]]
    tokenizer = Tokenizer(models.BPE(learnt["vocab"], merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.add_special_tokens(special_tokens)
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", left=1)]
    )
    return tokenizer


def _trained(splitter, special_tokens, alphabet):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = splitter
    trainer = trainers.BpeTrainer(special_tokens=special_tokens, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([f" {word} {word.capitalize()}" for word in WORDS.split()], trainer)
    return tokenizer
