"""Tiny Llama-style models with seeded random weights. They share a shape, and so their kernels."""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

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
}


def tensor_shapes(config: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    width, inner, head = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    queries, keys = config["num_attention_heads"] * head, config["num_key_value_heads"] * head
    layer: dict[str, tuple[int, ...]] = {
        "input_layernorm.weight": (width,),
        "self_attn.o_proj.weight": (width, queries),
        "post_attention_layernorm.weight": (width,),
        "mlp.gate_proj.weight": (inner, width),
        "mlp.up_proj.weight": (inner, width),
        "mlp.down_proj.weight": (width, inner),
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


def write_family(family: str, folder: Path, **changes: object) -> Path:
    """Writes the config and the weights over those in `folder`, which has the tokenizer."""
    config: dict[str, Any] = SHAPE | FAMILIES[family] | changes
    config["architectures"] = [config["model_type"].capitalize() + "ForCausalLM"]
    (folder / "config.json").write_text(json.dumps(config))

    # NumPy promises that this generator, unlike its newer ones, never changes its numbers.
    random = np.random.RandomState(1)
    header, parts, end = {}, [], 0
    for name, shape in tensor_shapes(config).items():
        mean, deviation = (1, 0.2) if "norm" in name else (0, 1.5 / shape[-1] ** 0.5)
        parts.append(random.normal(mean, deviation, shape).astype("<f4").tobytes())
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [end, end + len(parts[-1])]}
        end += len(parts[-1])
    text = json.dumps(header).encode()
    content = b"".join([struct.pack("<Q", len(text)), text, *parts])
    (folder / "model.safetensors").write_bytes(content)
    return folder
