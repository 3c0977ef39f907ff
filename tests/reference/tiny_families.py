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
# The windows are no multiples of a block, and the scored tokens go well past them.
PHI3 = {
    "model_type": "phi3",
    "head_dim": None,
    "hidden_size": 64,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1e4,
    "pad_token_id": 0,
    "original_max_position_embeddings": 128,
}
LONGROPE = {
    "type": "longrope",
    "short_factor": [1.0, 1.1, 1.2, 1.4, 1.7, 2.0],
    "long_factor": [1.0, 1.5, 2.5, 4.0, 6.0, 8.0],
}
GEMMA3 = {
    "model_type": "gemma3_text",
    "num_hidden_layers": 6,
    "sliding_window": 41,
    "query_pre_attn_scalar": 16,
    "rope_theta": 1e6,
    "rope_local_base_freq": 500.0,
    "rope_scaling": {"rope_type": "linear", "factor": 8.0},
    "tie_word_embeddings": True,
}
GEMMA4 = {
    "model_type": "gemma4_text",
    "sliding_window": 41,
    "global_head_dim": 32,
    "final_logit_softcapping": 3.0,
    "tie_word_embeddings": True,
    "rope_parameters": {
        "full_attention": {
            "rope_type": "proportional",
            "partial_rotary_factor": 0.25,
            "rope_theta": 1e4,
        },
        "sliding_attention": {"rope_type": "default", "rope_theta": 500.0},
    },
}
# MXFP4 takes rows of whole blocks of 32.
GPT_OSS = {
    "model_type": "gpt_oss",
    "hidden_size": 64,
    "intermediate_size": 96,
    "rms_norm_eps": 1e-5,
    "num_local_experts": 5,
    "num_experts_per_tok": 2,
    "sliding_window": 23,
    "rope_theta": 1.5e5,
    "rope_scaling": {
        "rope_type": "yarn",
        "factor": 4.0,
        "original_max_position_embeddings": 256,
        "truncate": False,
    },
}
QWEN3_5 = {
    "model_type": "qwen3_5_text",
    "num_hidden_layers": 4,
    "layer_types": ["linear_attention"] * 3 + ["full_attention"],
    "linear_conv_kernel_dim": 4,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 48,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e4,
        "partial_rotary_factor": 0.5,
        "mrope_section": [2, 1, 1],
        "mrope_interleaved": True,
    },
}
LFM2_NAMES = {
    "input_layernorm": "operator_norm",
    "post_attention_layernorm": "ffn_norm",
    "q_norm": "q_layernorm",
    "k_norm": "k_layernorm",
    "o_proj": "out_proj",
    "mlp.gate_proj": "feed_forward.w1",
    "mlp.up_proj": "feed_forward.w3",
    "mlp.down_proj": "feed_forward.w2",
}
LFM2 = {
    "model_type": "lfm2",
    "num_hidden_layers": 3,
    "head_dim": None,
    "layer_types": ["conv", "full_attention", "conv"],
    "conv_L_cache": 3,
    "block_ff_dim": 110,
    "block_multiple_of": 16,
    "block_auto_adjust_ff_dim": True,
    "block_ffn_dim_multiplier": 1.0,
    "norm_eps": 1e-5,
    "rope_theta": 1e6,
    "tie_word_embeddings": True,
}
CLASSES = {
    "qwen3_5_text": "Qwen3_5",
    "qwen3_5_moe_text": "Qwen3_5Moe",
    "gpt_oss": "GptOss",
    "granitemoe": "GraniteMoe",
    "qwen3_moe": "Qwen3Moe",
    "smollm3": "SmolLM3",
    "gemma3_text": "Gemma3",
    "gemma4_text": "Gemma4",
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
    "qwen3-yarn": {
        "model_type": "qwen3",
        "rope_theta": 1e4,
        "rope_scaling": {
            "rope_type": "yarn",
            "factor": 4.0,
            "original_max_position_embeddings": 256,
        },
    },
    "qwen3-moe": {
        "model_type": "qwen3_moe",
        "rope_theta": 1e6,
        "num_experts": 5,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 44,
        "norm_topk_prob": True,
    },
    "mistral": {"model_type": "mistral", "rope_theta": 1e4, "sliding_window": 37},
    "smollm3": {
        "model_type": "smollm3",
        "num_hidden_layers": 4,
        "no_rope_layers": [1, 1, 1, 0],
        "rope_theta": 5e6,
        "pad_token_id": 0,
        "tie_word_embeddings": True,
    },
    "phi3": PHI3 | {"sliding_window": 29},
    "phi4-mini": PHI3
    | {"partial_rotary_factor": 0.75, "rope_scaling": LONGROPE, "tie_word_embeddings": True},
    "gemma3": GEMMA3,
    "gemma3-newer-keys": {
        "model_type": "gemma3_text",
        "sliding_window": 270,
        "query_pre_attn_scalar": 11,
        "layer_types": ["full_attention", "sliding_attention"],
        "rope_parameters": {
            "full_attention": {"rope_type": "linear", "factor": 2.0, "rope_theta": 3e5},
            "sliding_attention": {"rope_type": "default", "rope_theta": 700.0},
        },
        "tie_word_embeddings": True,
    },
    "gemma4": GEMMA4
    | {
        "num_hidden_layers": 5,
        "layer_types": [
            f"{kind}_attention" for kind in ("sliding", "full", "sliding", "sliding", "full")
        ],
        "num_key_value_heads": 1,
        "num_kv_shared_layers": 2,
        "use_double_wide_mlp": True,
        "hidden_size_per_layer_input": 16,
        "vocab_size_per_layer_input": 288,
    },
    "gemma4-moe": GEMMA4
    | {
        "layer_types": ["sliding_attention", "full_attention"],
        "num_kv_shared_layers": 0,
        "hidden_size_per_layer_input": 0,
        "num_key_value_heads": 4,
        "num_global_key_value_heads": 2,
        "attention_k_eq_v": True,
        "enable_moe_block": True,
        "num_experts": 5,
        "top_k_experts": 2,
        "moe_intermediate_size": 44,
    },
    "gpt-oss": GPT_OSS,
    "gpt-oss-clamped": GPT_OSS | {"swiglu_limit": 1.25},
    "gpt-oss-mxfp4": GPT_OSS | {"quantization_config": {"quant_method": "mxfp4"}},
    "qwen3.5": QWEN3_5,
    "qwen3.5-moe": QWEN3_5
    | {
        "model_type": "qwen3_5_moe_text",
        "num_experts": 5,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 44,
        "shared_expert_intermediate_size": 36,
    },
    "lfm2": LFM2,
    "granite": GRANITE,
    "granite-tied": GRANITE | {"tie_word_embeddings": True},
    "granitemoe": GRANITE_MOE,
    "granitemoe-tied": GRANITE_MOE | {"tie_word_embeddings": True},
}


def config_of(family: str, **changes: object) -> dict[str, Any]:
    config: dict[str, Any] = SHAPE | FAMILIES[family] | changes
    name = CLASSES.get(config["model_type"], config["model_type"].capitalize())
    if config["head_dim"] is None:
        del config["head_dim"]
    return config | {"architectures": [name + "ForCausalLM"]}


def head_width(config: dict[str, Any]) -> int:
    return int(config.get("head_dim", config["hidden_size"] // config["num_attention_heads"]))


def gated_shapes(scope: str, width: int, inner: int) -> dict[str, tuple[int, ...]]:
    return {
        f"{scope}.gate_proj.weight": (inner, width),
        f"{scope}.up_proj.weight": (inner, width),
        f"{scope}.down_proj.weight": (width, inner),
    }


def gpt_oss_shapes(config: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    width, inner, experts = (
        config["hidden_size"],
        config["intermediate_size"],
        config["num_local_experts"],
    )
    shapes: dict[str, tuple[int, ...]] = {
        "mlp.router.weight": (experts, width),
        "mlp.router.bias": (experts,),
    }
    for name, inputs, outputs in [("gate_up", width, 2 * inner), ("down", inner, width)]:
        stem = f"mlp.experts.{name}_proj"
        shapes[f"{stem}_bias"] = (experts, outputs)
        if "quantization_config" in config:
            shapes[f"{stem}_blocks"] = (experts, outputs, inputs // 32, 16)
            shapes[f"{stem}_scales"] = (experts, outputs, inputs // 32)
        else:
            shapes[stem] = (experts, inputs, outputs)
    return shapes


def feed_forward_shapes(config: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    width, inner = config["hidden_size"], config["intermediate_size"]
    if config["model_type"] == "gpt_oss":
        return gpt_oss_shapes(config)
    if shared := config.get("shared_expert_intermediate_size"):
        experts, inner = config["num_experts"], config["moe_intermediate_size"]
        return gated_shapes("mlp.shared_expert", width, shared) | {
            "mlp.shared_expert_gate.weight": (1, width),
            "mlp.gate.weight": (experts, width),
            "mlp.experts.gate_up_proj": (experts, 2 * inner, width),
            "mlp.experts.down_proj": (experts, width, inner),
        }
    if experts := config.get("num_local_experts"):
        return {
            "block_sparse_moe.input_linear.weight": (experts, 2 * inner, width),
            "block_sparse_moe.output_linear.weight": (experts, width, inner),
            "block_sparse_moe.router.layer.weight": (experts, width),
        }
    if experts := config.get("num_experts"):
        shapes: dict[str, tuple[int, ...]] = {"mlp.gate.weight": (experts, width)}
        for expert in range(experts):
            shapes |= gated_shapes(f"mlp.experts.{expert}", width, config["moe_intermediate_size"])
        return shapes
    if config["model_type"] == "phi3":
        return {
            "mlp.gate_up_proj.weight": (2 * inner, width),
            "mlp.down_proj.weight": (width, inner),
        }
    return gated_shapes("mlp", width, inner)


def hybrid_layer(
    config: dict[str, Any], kind: str, usual: dict[str, tuple[int, ...]]
) -> dict[str, tuple[int, ...]]:
    """A layer of LFM2 or Qwen3.5, from the shapes of a usual one."""
    width, head = config["hidden_size"], head_width(config)
    layer = {
        n: shape for n, shape in usual.items() if kind == "full_attention" or "self_attn" not in n
    }
    if kind == "full_attention":
        layer |= {f"self_attn.{part}_norm.weight": (head,) for part in "qk"}
    if config["model_type"] == "lfm2":
        if kind == "conv":
            layer["conv.in_proj.weight"], layer["conv.out_proj.weight"] = (
                (3 * width, width),
                (width, width),
            )
            layer["conv.conv.weight"] = (width, 1, config["conv_L_cache"])
        for old, new in LFM2_NAMES.items():
            layer = {name.replace(old, new): shape for name, shape in layer.items()}
    elif kind == "full_attention":
        layer["self_attn.q_proj.weight"] = (2 * config["num_attention_heads"] * head, width)
    else:
        heads, value_head = config["linear_num_value_heads"], config["linear_value_head_dim"]
        mixed = (
            2 * config["linear_num_key_heads"] * config["linear_key_head_dim"] + heads * value_head
        )
        for name, outputs in [
            ("qkv", mixed),
            ("z", heads * value_head),
            ("b", heads),
            ("a", heads),
        ]:
            layer[f"linear_attn.in_proj_{name}.weight"] = (outputs, width)
        layer["linear_attn.conv1d.weight"] = (mixed, 1, config["linear_conv_kernel_dim"])
        layer["linear_attn.A_log"] = layer["linear_attn.dt_bias"] = (heads,)
        layer["linear_attn.norm.weight"] = (value_head,)
        layer["linear_attn.out_proj.weight"] = (width, heads * value_head)
    return layer


def gemma4_layer(config: dict[str, Any], index: int) -> dict[str, tuple[int, ...]]:
    """As in the published files, a layer that shares a cache has matrices for one of its own."""
    width, own = config["hidden_size"], config["hidden_size_per_layer_input"]
    head, kv_heads, parts = config["head_dim"], config["num_key_value_heads"], "kv"
    if config["layer_types"][index] == "full_attention":
        head = config["global_head_dim"]
        if config.get("attention_k_eq_v"):
            kv_heads, parts = config["num_global_key_value_heads"], "k"
    shares = index >= config["num_hidden_layers"] - config["num_kv_shared_layers"]
    inner = config["intermediate_size"] * (2 if shares and config["use_double_wide_mlp"] else 1)
    norms = [
        f"{name}_layernorm"
        for name in ("input", "post_attention", "pre_feedforward", "post_feedforward")
    ]
    layer: dict[str, tuple[int, ...]] = {
        "self_attn.q_proj.weight": (config["num_attention_heads"] * head, width),
        **{f"self_attn.{part}_proj.weight": (kv_heads * head, width) for part in parts},
        **{f"self_attn.{part}_norm.weight": (head,) for part in "qk"},
        "self_attn.o_proj.weight": (width, config["num_attention_heads"] * head),
        **gated_shapes("mlp", width, inner),
        "layer_scalar": (1,),
    }
    if own:
        layer["per_layer_input_gate.weight"] = (own, width)
        layer["per_layer_projection.weight"] = (width, own)
        norms.append("post_per_layer_input_norm")
    if experts := config.get("num_experts"):
        layer["router.proj.weight"] = (experts, width)
        layer["router.scale"], layer["router.per_expert_scale"] = (width,), (experts,)
        layer["experts.gate_up_proj"] = (experts, 2 * config["moe_intermediate_size"], width)
        layer["experts.down_proj"] = (experts, width, config["moe_intermediate_size"])
        norms += [
            f"{when}_feedforward_layernorm_{n}"
            for when, n in [("post", 1), ("pre", 2), ("post", 2)]
        ]
    return layer | {f"{name}.weight": (width,) for name in norms}


def gemma4_shapes(config: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    width, layers = config["hidden_size"], config["num_hidden_layers"]
    shapes = {
        f"model.layers.{index}.{name}": shape
        for index in range(layers)
        for name, shape in gemma4_layer(config, index).items()
    }
    shapes["model.embed_tokens.weight"] = (config["vocab_size"], width)
    shapes["model.norm.weight"] = (width,)
    if own := config["hidden_size_per_layer_input"]:
        shapes["model.embed_tokens_per_layer.weight"] = (config["vocab_size"], layers * own)
        shapes["model.per_layer_model_projection.weight"] = (layers * own, width)
        shapes["model.per_layer_projection_norm.weight"] = (own,)
    return shapes


def tensor_shapes(config: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    if config["model_type"] == "gemma4_text":
        return gemma4_shapes(config)
    width, head = config["hidden_size"], head_width(config)
    queries, keys = config["num_attention_heads"] * head, config["num_key_value_heads"] * head
    layer: dict[str, tuple[int, ...]] = {
        "input_layernorm.weight": (width,),
        "self_attn.o_proj.weight": (width, queries),
        "post_attention_layernorm.weight": (width,),
        **feed_forward_shapes(config),
    }
    if config["model_type"] == "gemma3_text":
        layer |= {f"{when}_feedforward_layernorm.weight": (width,) for when in ("pre", "post")}
    if config["model_type"] == "gpt_oss":
        layer |= {
            "self_attn.sinks": (config["num_attention_heads"],),
            "self_attn.o_proj.bias": (width,),
        }
    parts = [("q", queries), ("k", keys), ("v", keys)]
    for part, outputs in [("qkv", queries + 2 * keys)] if config["model_type"] == "phi3" else parts:
        layer[f"self_attn.{part}_proj.weight"] = (outputs, width)
        if config["model_type"] in ("qwen2", "gpt_oss"):
            layer[f"self_attn.{part}_proj.bias"] = (outputs,)
        if config["model_type"] in ("qwen3", "qwen3_moe", "gemma3_text") and part != "v":
            layer[f"self_attn.{part}_norm.weight"] = (head,)
    is_hybrid = config["model_type"].startswith(("lfm2", "qwen3_5"))
    shapes = {
        f"model.layers.{index}.{name}": shape
        for index in range(config["num_hidden_layers"])
        for name, shape in (
            hybrid_layer(config, config["layer_types"][index], layer) if is_hybrid else layer
        ).items()
    }
    shapes[
        "model.embedding_norm.weight" if config["model_type"] == "lfm2" else "model.norm.weight"
    ] = (width,)
    shapes["model.embed_tokens.weight"] = (config["vocab_size"], width)
    if not config.get("tie_word_embeddings"):
        shapes["lm_head.weight"] = (config["vocab_size"], width)
    return shapes


def random_tensors(config: dict[str, Any]) -> dict[str, NDArray[Any]]:
    # NumPy promises that this generator, unlike its newer ones, never changes its numbers.
    random = np.random.RandomState(1)
    tensors: dict[str, NDArray[Any]] = {}
    usual_gain = 0 if config["model_type"].startswith(("gemma3", "qwen3_5")) else 1
    for name, shape in tensor_shapes(config).items():
        if name.endswith(("_blocks", "_scales")):
            low, high = (0, 256) if name.endswith("_blocks") else (121, 124)
            tensors[name] = random.randint(low, high, shape).astype("u1")
            continue
        mean, deviation = (usual_gain, 0.2) if "norm" in name else (0, 1.5 / shape[-1] ** 0.5)
        if name.endswith(("scale", "layer_scalar")):
            mean, deviation = 1, 0.2
        if name.endswith(("A_log", "linear_attn.norm.weight")):
            mean = (
                -3 if name.endswith("A_log") else 1
            )  # A slow decay gives the state a long memory.
        tensors[name] = random.normal(mean, deviation, shape).astype("<f4")
    return tensors


def write_family(family: str, folder: Path, prefix: str = "", **changes: object) -> Path:
    """Writes the config and the weights over those in `folder`, which has the tokenizer."""
    config = config_of(family, **changes)
    tensors = {prefix + name: values for name, values in random_tensors(config).items()}
    return write_model(folder, config, tensors)


def write_model(folder: Path, config: dict[str, Any], tensors: dict[str, NDArray[Any]]) -> Path:
    (folder / "config.json").write_text(json.dumps(config))
    header, parts, end = {}, [], 0
    for name, values in tensors.items():
        parts.append(values.tobytes())
        start, end = end, end + values.nbytes
        header[name] = {
            "dtype": "U8" if values.itemsize == 1 else "F32",
            "shape": values.shape,
            "data_offsets": [start, end],
        }
    text = json.dumps(header).encode()
    content = b"".join([struct.pack("<Q", len(text)), text, *parts])
    (folder / "model.safetensors").write_bytes(content)
    return folder
