"""Tiny Llama-style models with seeded random weights. Those of one shape share their kernels."""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SHAPE = {
    "num_hidden_layers": 2,
    "hidden_size": 48,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "intermediate_size": 80,
    "max_position_embeddings": 1024,
    "vocab_size": 288,
    "bos_token_id": 259,
    "eos_token_id": 259,
}
# With these lengths, some frequencies are kept, some blended and some slowed.
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 256,
}
# Like the published configs, this one has no head_dim. The multipliers differ from their defaults
# and from each other.
GRANITE = {
    "model_type": "granite",
    "hidden_size": 72,
    "num_attention_heads": 6,
    "head_dim": None,
    "intermediate_size": 52,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1.5e6,
    "embedding_multiplier": 5.5,
    "attention_multiplier": 0.17,
    "residual_multiplier": 0.6,
    "logits_scaling": 1.3,
}
GRANITE_MOE = GRANITE | {
    "model_type": "granitemoe",
    "num_local_experts": 5,
    "num_experts_per_tok": 2,
}
FAMILIES: dict[str, dict[str, Any]] = {
    "llama": {"model_type": "llama", "rms_norm_eps": 1e-5},
    "llama3": {
        "model_type": "llama",
        "rope_theta": 5e5,
        "rope_scaling": LLAMA3_ROPE,
        "tie_word_embeddings": True,
    },
    "qwen2": {"model_type": "qwen2", "rope_theta": 1e6, "tie_word_embeddings": True},
    "qwen3": {"model_type": "qwen3", "rope_theta": 1e6},
    "granite": GRANITE,
    "granite-tied": GRANITE | {"tie_word_embeddings": True},
    "granitemoe": GRANITE_MOE,
    "granitemoe-tied": GRANITE_MOE | {"tie_word_embeddings": True},
}


def config_of(family: str, **changes: object) -> dict[str, Any]:
    config: dict[str, Any] = SHAPE | FAMILIES[family] | changes
    name = config["model_type"].capitalize().replace("moe", "Moe")
    if config["head_dim"] is None:
        del config["head_dim"]
    return config | {"architectures": [name + "ForCausalLM"]}


def head_width(config: dict[str, Any]) -> int:
    return int(config.get("head_dim", config["hidden_size"] // config["num_attention_heads"]))


def feed_forward_shapes(config: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    width, inner = config["hidden_size"], config["intermediate_size"]
    if experts := config.get("num_local_experts"):
        return {
            "block_sparse_moe.input_linear.weight": (experts, 2 * inner, width),
            "block_sparse_moe.output_linear.weight": (experts, width, inner),
            "block_sparse_moe.router.layer.weight": (experts, width),
        }
    return {
        "mlp.gate_proj.weight": (inner, width),
        "mlp.up_proj.weight": (inner, width),
        "mlp.down_proj.weight": (width, inner),
    }


def tensor_shapes(config: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    width, head = config["hidden_size"], head_width(config)
    queries, keys = config["num_attention_heads"] * head, config["num_key_value_heads"] * head
    layer: dict[str, tuple[int, ...]] = {
        "input_layernorm.weight": (width,),
        "self_attn.o_proj.weight": (width, queries),
        "post_attention_layernorm.weight": (width,),
        **feed_forward_shapes(config),
    }
    for part, outputs in [("q", queries), ("k", keys), ("v", keys)]:
        layer[f"self_attn.{part}_proj.weight"] = (outputs, width)
        if config["model_type"] == "qwen2":
            layer[f"self_attn.{part}_proj.bias"] = (outputs,)
        if config["model_type"] == "qwen3" and part != "v":
            layer[f"self_attn.{part}_norm.weight"] = (head,)
    shapes = {
        f"model.layers.{index}.{name}": shape
        for index in range(config["num_hidden_layers"])
        for name, shape in layer.items()
    }
    shapes["model.norm.weight"] = (width,)
    shapes["model.embed_tokens.weight"] = (config["vocab_size"], width)
    if not config.get("tie_word_embeddings"):
        shapes["lm_head.weight"] = (config["vocab_size"], width)
    return shapes


def random_tensors(config: dict[str, Any]) -> dict[str, NDArray[np.float32]]:
    # NumPy promises that this generator, unlike its newer ones, never changes its numbers.
    random = np.random.RandomState(1)
    tensors = {}
    for name, shape in tensor_shapes(config).items():
        mean, deviation = (1, 0.2) if "norm" in name else (0, 1.5 / shape[-1] ** 0.5)
        tensors[name] = random.normal(mean, deviation, shape).astype("<f4")
    return tensors


def write_family(family: str, folder: Path, **changes: object) -> Path:
    """Writes the config and the weights over those in `folder`, which has the tokenizer."""
    config = config_of(family, **changes)
    (folder / "config.json").write_text(json.dumps(config))
    header, parts, end = {}, [], 0
    for name, values in random_tensors(config).items():
        parts.append(values.tobytes())
        start, end = end, end + values.nbytes
        header[name] = {"dtype": "F32", "shape": values.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    content = b"".join([struct.pack("<Q", len(text)), text, *parts])
    (folder / "model.safetensors").write_bytes(content)
    return folder
