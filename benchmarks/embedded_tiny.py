"""Tiny random safetensors models, one for each architecture that the converter supports."""

import json
from pathlib import Path

import numpy as np
from gguf.vocab import bytes_to_unicode

HIDDEN, INTERMEDIATE, HEADS, KEY_VALUE_HEADS, LAYERS, VOCABULARY = 64, 96, 4, 2, 4, 736
PROMPT_TOKENS = list(range(40, 80))
LLAMA3_SCALING = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
YARN_SCALING = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
GRANITE_SCALES = {
    "attention_multiplier": 0.2,
    "embedding_multiplier": 3.0,
    "residual_multiplier": 0.7,
    "logits_scaling": 2.0,
}
# Each name has the class prefix in transformers, and the settings that differ from the base.
TINY_MODELS = {
    "llama": ("Llama", {"attention_bias": True}),
    "llama-3": ("Llama", {"rope_scaling": LLAMA3_SCALING}),
    "llama-linear": ("Llama", {"rope_scaling": {"type": "linear", "factor": 2.0}}),
    "mistral": ("Mistral", {"head_dim": 32, "sliding_window": 256}),
    "granite": ("Granite", GRANITE_SCALES),
    "smollm3": ("SmolLM3", {"no_rope_layer_interval": 4, "pad_token_id": None}),
    "qwen2": ("Qwen2", {"attention_bias": True}),
    "qwen2-yarn": ("Qwen2", {"attention_bias": True, "rope_scaling": YARN_SCALING}),
    "qwen3": ("Qwen3", {"head_dim": 32}),
}


def write_tiny_model(name: str, directory: Path) -> Path:
    class_prefix, settings = TINY_MODELS[name]
    config = {
        "architectures": [f"{class_prefix}ForCausalLM"],
        "model_type": class_prefix.lower(),
        "hidden_size": HIDDEN,
        "intermediate_size": INTERMEDIATE,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KEY_VALUE_HEADS,
        "num_hidden_layers": LAYERS,
        "vocab_size": VOCABULARY,
        "max_position_embeddings": 256,
        "rms_norm_eps": 1e-5,
        "rope_theta": 1000.0,
        "tie_word_embeddings": False,
        "bos_token_id": 257,
        "eos_token_id": 257,
        **settings,
    }
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "config.json").write_text(json.dumps(config))
    (directory / "tokenizer.json").write_text(json.dumps(_build_tokenizer()))
    _write_safetensors(directory / "model.safetensors", _list_shapes(config))
    return directory


def _build_tokenizer() -> dict:
    tokens = [*bytes_to_unicode().values(), "ab"]
    return {
        "model": {"type": "BPE", "vocab": {t: i for i, t in enumerate(tokens)}, "merges": ["a b"]},
        "pre_tokenizer": {"type": "ByteLevel", "use_regex": True},
        "added_tokens": [{"id": 257, "content": "<|end|>", "special": True}],
    }


def _list_shapes(config: dict) -> dict[str, tuple[int, ...]]:
    head_size = config.get("head_dim", HIDDEN // HEADS)
    widths = {"q": HEADS * head_size} | dict.fromkeys("kv", KEY_VALUE_HEADS * head_size)
    layer = {f"self_attn.{name}_proj.weight": (width, HIDDEN) for name, width in widths.items()} | {
        "self_attn.o_proj.weight": (HIDDEN, widths["q"]),
        "mlp.gate_proj.weight": (INTERMEDIATE, HIDDEN),
        "mlp.up_proj.weight": (INTERMEDIATE, HIDDEN),
        "mlp.down_proj.weight": (HIDDEN, INTERMEDIATE),
        "input_layernorm.weight": (HIDDEN,),
        "post_attention_layernorm.weight": (HIDDEN,),
    }
    if config.get("attention_bias"):
        layer |= {f"self_attn.{name}_proj.bias": (width,) for name, width in widths.items()}
        if config["model_type"] == "llama":
            layer["self_attn.o_proj.bias"] = (HIDDEN,)
    if config["model_type"] == "qwen3":
        layer |= {f"self_attn.{name}_norm.weight": (head_size,) for name in "qk"}
    return {
        "model.embed_tokens.weight": (VOCABULARY, HIDDEN),
        "model.norm.weight": (HIDDEN,),
        "lm_head.weight": (VOCABULARY, HIDDEN),
        **{f"model.layers.{i}.{n}": shape for i in range(LAYERS) for n, shape in layer.items()},
    }


def _write_safetensors(path: Path, shapes: dict[str, tuple[int, ...]]) -> None:
    rng = np.random.RandomState(0)
    header, data = {}, b""
    for name, shape in shapes.items():
        values = rng.normal(1 if "norm" in name else 0, 0.2, shape).astype("<f2").tobytes()
        offsets = [len(data), len(data) + len(values)]
        header[name] = {"dtype": "F16", "shape": shape, "data_offsets": offsets}
        data += values
    encoded = json.dumps(header).encode()
    encoded += b" " * (-len(encoded) % 8)
    path.write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)
