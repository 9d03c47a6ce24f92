"""Translate the `config.json` of a Hugging Face model to llama.cpp's hyperparameters."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from gguf import MODEL_ARCH, GGUFWriter, RopeScalingType
from numpy.typing import NDArray

ARCHITECTURES = {
    "LlamaForCausalLM": MODEL_ARCH.LLAMA,
    "MistralForCausalLM": MODEL_ARCH.LLAMA,
    "GraniteForCausalLM": MODEL_ARCH.GRANITE,
    "SmolLM3ForCausalLM": MODEL_ARCH.SMOLLM3,
    "Qwen2ForCausalLM": MODEL_ARCH.QWEN2,
    "Qwen3ForCausalLM": MODEL_ARCH.QWEN3,
}
# For these, llama.cpp rotates adjacent dimensions, and transformers the two halves of a head.
INTERLEAVED_ROPE = {MODEL_ARCH.LLAMA, MODEL_ARCH.GRANITE, MODEL_ARCH.SMOLLM3}
ROPE_TYPES = ("default", "linear", "llama3", "yarn")


class UnsupportedModelError(ValueError):
    """The converter cannot produce a correct GGUF file for this model."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"Cannot convert this model: {reason}. Use a GGUF version of it instead: "
            "local:FILE.gguf, or local:OWNER/REPOSITORY for a GGUF repository on the hub."
        )


@dataclass(frozen=True)
class ModelConfig:
    """The contents of `config.json`. Construction fails if the model cannot be converted."""

    values: dict[str, Any]

    def __post_init__(self) -> None:
        names = self.values.get("architectures") or [None]
        if names[0] not in ARCHITECTURES:
            raise UnsupportedModelError(
                f"its architecture is {names[0]}; supported are {', '.join(ARCHITECTURES)}"
            )
        if self.values.get("quantization_config"):
            raise UnsupportedModelError("its weights are already quantised (quantization_config)")
        if self.rope["rope_type"] not in ROPE_TYPES:
            raise UnsupportedModelError(f"rope_type={self.rope['rope_type']!r} is not supported")

    @property
    def architecture(self) -> MODEL_ARCH:
        return ARCHITECTURES[self.values["architectures"][0]]

    @property
    def head_size(self) -> int:
        default = self.values["hidden_size"] // self.values["num_attention_heads"]
        return int(self.values.get("head_dim") or default)

    @property
    def rope(self) -> dict[str, Any]:
        """The rotary embedding's parameters, which transformers 4 and 5 store differently."""
        stored = self.values.get("rope_parameters") or self.values.get("rope_scaling") or {}
        return {
            "rope_type": stored.get("type", "default"),
            "rope_theta": self.values.get("rope_theta", 10_000.0),
            **stored,
        }

    def write_hyperparameters(self, writer: GGUFWriter) -> None:
        values = self.values
        # llama.cpp runs these architectures with full attention, which is exact within the window.
        window = values.get("use_sliding_window", True) and values.get("sliding_window")
        max_length = values["max_position_embeddings"]
        writer.add_context_length(min(max_length, window or max_length))
        writer.add_vocab_size(values["vocab_size"])
        writer.add_block_count(values["num_hidden_layers"])
        writer.add_embedding_length(values["hidden_size"])
        writer.add_feed_forward_length(values["intermediate_size"])
        writer.add_head_count(values["num_attention_heads"])
        writer.add_head_count_kv(values.get("num_key_value_heads") or values["num_attention_heads"])
        writer.add_key_length(self.head_size)
        writer.add_value_length(self.head_size)
        writer.add_layer_norm_rms_eps(values["rms_norm_eps"])
        writer.add_rope_dimension_count(self.head_size)
        writer.add_rope_freq_base(self.rope["rope_theta"])
        if self.rope["rope_type"] in ("linear", "yarn"):
            writer.add_rope_scaling_type(RopeScalingType(self.rope["rope_type"]))
            writer.add_rope_scaling_factor(self.rope["factor"])
            if original_length := self.rope.get("original_max_position_embeddings"):
                writer.add_rope_scaling_orig_ctx_len(original_length)
        if self.architecture == MODEL_ARCH.GRANITE:
            writer.add_attention_scale(values["attention_multiplier"])
            writer.add_embedding_scale(values["embedding_multiplier"])
            writer.add_residual_scale(values["residual_multiplier"])
            writer.add_logit_scale(values["logits_scaling"])

    def compute_rope_factors(self) -> NDArray[np.float32] | None:
        """Return the divisor of each rotary frequency for Llama 3's scaling, or None without it."""
        rope = self.rope
        if rope["rope_type"] != "llama3":
            return None
        exponents = np.arange(0, self.head_size, 2) / self.head_size
        wavelengths = 2 * math.pi * rope["rope_theta"] ** exponents
        rotations = rope["original_max_position_embeddings"] / wavelengths
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        unscaled_share = np.clip((rotations - low) / (high - low), 0, 1)
        return np.asarray(1 / ((1 - unscaled_share) / rope["factor"] + unscaled_share), np.float32)

    def permute_rows(self, name: str, tensor: NDArray[np.float32]) -> NDArray[np.float32]:
        """Reorder the query and key projections for llama.cpp's rotary embedding."""
        is_rotated = ".q_proj." in name or ".k_proj." in name
        if not is_rotated or self.architecture not in INTERLEAVED_ROPE:
            return tensor
        halves = tensor.reshape(-1, 2, self.head_size // 2, *tensor.shape[1:])
        return halves.swapaxes(1, 2).reshape(tensor.shape)
