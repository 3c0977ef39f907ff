"""Writes a tiny model as an F32 GGUF file, in the layout of llama.cpp's converter."""

import re
import struct
from pathlib import Path

import numpy as np
from tiny_families import LFM2_NAMES, config_of, gemma4_layer, head_width, random_tensors
from tiny_model import END, MERGES, PIECES, spell

ALIGNMENT = 32
NORMAL, CONTROL, UNUSED = 1, 3, 5  # GGUF's types of token.

KEYS = {
    "num_hidden_layers": "block_count",
    "max_position_embeddings": "context_length",
    "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "rope_theta": "rope.freq_base",
    "rms_norm_eps": "attention.layer_norm_rms_epsilon",
    "num_local_experts": "expert_count",
    "num_experts_per_tok": "expert_used_count",
    "num_experts": "expert_count",
    "moe_intermediate_size": "expert_feed_forward_length",
    "head_dim": "attention.key_length",
    "sliding_window": "attention.sliding_window",
    "no_rope_layers": "attention.rope_pattern",
    "rope_local_base_freq": "rope.freq_base_swa",
    "original_max_position_embeddings": "rope.scaling.original_context_length",
    "rope_type": "rope.scaling.type",
    "factor": "rope.scaling.factor",
    "top_k_experts": "expert_used_count",
    "num_kv_shared_layers": "attention.shared_kv_layers",
    "hidden_size_per_layer_input": "embedding_length_per_layer_input",
    "final_logit_softcapping": "final_logit_softcapping",
    "conv_L_cache": "shortconv.l_cache",
    "norm_eps": "attention.layer_norm_rms_epsilon",
    "linear_conv_kernel_dim": "ssm.conv_kernel",
    "linear_key_head_dim": "ssm.state_size",
    "linear_num_key_heads": "ssm.group_count",
    "linear_num_value_heads": "ssm.time_step_rank",
    "vocab_size": "vocab_size",
    "attention_multiplier": "attention.scale",
    "embedding_multiplier": "embedding_scale",
    "residual_multiplier": "residual_scale",
    "logits_scaling": "logit_scale",
}
TENSOR_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.qkv_proj": "attn_qkv",
    "self_attn.q_norm": "attn_q_norm",
    "self_attn.k_norm": "attn_k_norm",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
    "block_sparse_moe.input_linear": "ffn_gate_exps",
    "block_sparse_moe.output_linear": "ffn_down_exps",
    "block_sparse_moe.router.layer": "ffn_gate_inp",
    "mlp.gate_up_proj": "ffn_up",
    "mlp.router": "ffn_gate_inp",
    "self_attn.sinks": "attn_sinks.weight",
    "mlp.gate.": "ffn_gate_inp.",
    **{f"mlp.experts.{part}_proj": f"ffn_{part}_exps" for part in ("gate", "up", "down")},
}
GEMMA_NAMES = {
    "post_attention_layernorm": "post_attention_norm",
    "pre_feedforward_layernorm": "ffn_norm",
    "post_feedforward_layernorm": "post_ffw_norm",
}
OWN_NAMES = {
    "gemma3_text": GEMMA_NAMES,
    "gpt_oss": GEMMA_NAMES,
    "gemma4_text": {
        "model.embed_tokens_per_layer": "per_layer_token_embd",
        "model.per_layer_model_projection": "per_layer_model_proj",
        "model.per_layer_projection_norm": "per_layer_proj_norm",
        "pre_feedforward_layernorm_2": "pre_ffw_norm_2",
        **GEMMA_NAMES,
        "per_layer_input_gate": "inp_gate",
        "per_layer_projection": "proj",
        "post_per_layer_input_norm": "post_norm",
        "layer_scalar": "layer_output_scale.weight",
        "router.proj": "ffn_gate_inp",
        "router.scale": "ffn_gate_inp.scale",
        "router.per_expert_scale": "ffn_down_exps.scale",
        "experts.gate_up_proj": "ffn_gate_up_exps.weight",
        "experts.down_proj": "ffn_down_exps.weight",
    },
    "lfm2": {
        **{own: usual for usual, own in LFM2_NAMES.items() if own not in ("ffn_norm", "out_proj")},
        "self_attn.out_proj": "attn_output",
        "model.embedding_norm": "token_embd_norm",
        ".conv.": ".shortconv.",
    },
    "qwen3_5_text": {
        "post_attention_layernorm": "post_attention_norm",
        "linear_attn.in_proj_qkv": "attn_qkv",
        "linear_attn.in_proj_z": "attn_gate",
        "linear_attn.in_proj_b": "ssm_beta",
        "linear_attn.in_proj_a": "ssm_alpha",
        "linear_attn.A_log": "ssm_a",
        "linear_attn.dt_bias": "ssm_dt.bias",
        "linear_attn.out_proj": "ssm_out",
        "linear_attn.": "ssm_",
    },
}
ARCHITECTURES = {
    "gemma3_text": "gemma3",
    "gemma4_text": "gemma4",
    "qwen3_5_text": "qwen35",
    "qwen3_moe": "qwen3moe",
    "gpt_oss": "gpt-oss",
}


def own_keys(config):
    """The keys that are no plain copies from the config."""
    kinds, rope = config.get("layer_types"), config.get("rope_parameters")
    if config["model_type"] == "lfm2":
        kv_heads = [0 if kind == "conv" else config["num_key_value_heads"] for kind in kinds]
        return {"attention.head_count_kv": kv_heads}
    if config["model_type"] == "qwen3_5_text":
        return {
            "rope.freq_base": rope["rope_theta"],
            "rope.dimension_count": int(config["head_dim"] * rope["partial_rotary_factor"]),
            "ssm.inner_size": config["linear_num_value_heads"] * config["linear_value_head_dim"],
            "full_attention_interval": kinds.index("full_attention") + 1,
        }
    if config["model_type"] != "gemma4_text":
        return {}
    layers = [gemma4_layer(config, index) for index in range(len(kinds))]
    sizes = ("attention.key_length", "attention.value_length", "rope.dimension_count")
    return {
        **dict.fromkeys(sizes, config["global_head_dim"]),
        **{f"{key}_swa": config["head_dim"] for key in sizes},
        "rope.freq_base": rope["full_attention"]["rope_theta"],
        "rope.freq_base_swa": rope["sliding_attention"]["rope_theta"],
        "attention.sliding_window_pattern": [int(kind == "sliding_attention") for kind in kinds],
        "feed_forward_length": [layer["mlp.up_proj.weight"][0] for layer in layers],
        "attention.head_count_kv": [
            layer["self_attn.k_proj.weight"][0] // layer["self_attn.k_norm.weight"][0]
            for layer in layers
        ],
    }


def metadata_of(config):
    architecture = ARCHITECTURES.get(config["model_type"], config["model_type"])
    config = {"rms_norm_eps": 1e-6} | config | config.get("rope_scaling", {})
    if architecture == "gpt-oss":
        config["moe_intermediate_size"] = config["intermediate_size"]
    turned = int(head_width(config) * config.get("partial_rotary_factor", 1))
    tokens = [*map(spell, PIECES), "<|end_of_text|>"]
    padding = [f"[PAD{token}]" for token in range(len(tokens), config["vocab_size"])]
    return {
        "general.architecture": architecture,
        **{f"{architecture}.{key}": config[name] for name, key in KEYS.items() if name in config},
        f"{architecture}.rope.dimension_count": turned,
        **{f"{architecture}.{key}": value for key, value in own_keys(config).items()},
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "refact",
        "tokenizer.ggml.tokens": tokens + padding,
        "tokenizer.ggml.token_type": [NORMAL] * len(PIECES) + [CONTROL] + [UNUSED] * len(padding),
        "tokenizer.ggml.merges": [f"{spell(left)} {spell(right)}" for left, right in MERGES],
        "tokenizer.ggml.bos_token_id": END,
        "tokenizer.ggml.eos_token_id": END,
    }


def with_stacked_experts(tensors):
    for name in [name for name in tensors if re.search(r"experts\.(gate_up|down)_proj", name)]:
        stem, values = name.removesuffix("_bias"), tensors.pop(name)
        suffix, rows = (".weight", values.swapaxes(1, 2)) if name == stem else (".bias", values)
        if stem.endswith("down_proj"):
            tensors[stem + suffix] = rows
        else:
            tensors[stem.replace("gate_up", "gate") + suffix] = rows[:, ::2]
            tensors[stem.replace("gate_up", "up") + suffix] = rows[:, 1::2]
    stacks = {}
    for name in [name for name in tensors if re.search(r"experts\.\d", name)]:
        stacks.setdefault(re.sub(r"experts\.\d+", "experts", name), []).append(tensors.pop(name))
    return tensors | {name: np.stack(parts) for name, parts in stacks.items()}


def as_converted_delta_rule(name, values, config):
    """The converter lets the heads of keys take turns among those of values, and stores rates."""
    key_heads, heads = config["linear_num_key_heads"], config["linear_num_value_heads"]
    rows = values.T if "ssm_out" in name else values
    keys = 2 * key_heads * config["linear_key_head_dim"] if "qkv" in name or "conv" in name else 0
    turns = rows[keys:].reshape(key_heads, heads // key_heads, -1).swapaxes(0, 1)
    rows = np.concatenate([rows[:keys], turns.reshape(rows[keys:].shape)])
    return rows.T if "ssm_out" in name else -np.exp(rows) if name.endswith("ssm_a") else rows


def tensors_of(config):
    kind, scaling = config["model_type"], config.get("rope_scaling", {})
    tensors = {
        f"rope_factors_{length}.weight": np.array(scaling[f"{length}_factor"], "<f4")
        for length in ("long", "short")
        if f"{length}_factor" in scaling
    }
    published = random_tensors(config)
    if kind == "gemma4_text":
        pairs = config["global_head_dim"] // 2
        tensors["rope_freqs.weight"] = np.where(np.arange(pairs) < pairs // 4, 1, 1e30).astype(
            "<f4"
        )
    else:
        published = with_stacked_experts(published)
    for name, stored in published.items():
        for old, new in [*OWN_NAMES.get(kind, {}).items(), *TENSOR_NAMES.items()]:
            name = name.replace(old, new)
        values = stored[:, 0] if "conv" in name and stored.ndim == 3 else stored
        if kind in ("gemma3_text", "qwen3_5_text") and "norm" in name:
            tensors[name] = values if "ssm_" in name else values + 1
        elif kind == "qwen3_5_text" and re.search("ssm_|attn_qkv|attn_gate", name):
            tensors[name] = as_converted_delta_rule(name, values, config)
        elif kind.startswith(("granite", "smollm3")) and ("attn_q" in name or "attn_k" in name):
            # llama.cpp rotates neighbouring rows of a head, where transformers pairs its halves.
            halves = values.reshape(-1, 2, head_width(config) // 2, values.shape[1])
            tensors[name] = halves.swapaxes(1, 2).reshape(values.shape)
        elif kind == "granitemoe" and "ffn_gate_exps" in name:
            tensors[name], tensors[name.replace("gate", "up")] = np.split(values, 2, axis=1)
        else:
            tensors[name] = values
    return tensors


def type_of(value):
    return struct.pack("<I", {int: 4, float: 6, str: 8, list: 9}[type(value)])


def encoded(value):
    if isinstance(value, list):
        return type_of(value[0]) + struct.pack("<Q", len(value)) + b"".join(map(encoded, value))
    if isinstance(value, str):
        return struct.pack("<Q", len(value.encode())) + value.encode()
    return struct.pack("<f" if isinstance(value, float) else "<I", value)


def aligned(data):
    return data + bytes(-len(data) % ALIGNMENT)


def write_gguf(family: str, path: Path, **changes: object) -> Path:
    config = config_of(family, **changes)
    return write_gguf_file(path, metadata_of(config), tensors_of(config))


def write_gguf_file(path, metadata, tensors):
    header, data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata)), b""
    for key, value in metadata.items():
        header += encoded(key) + type_of(value) + encoded(value)
    for name, values in tensors.items():
        shape = struct.pack(f"<I{values.ndim}Q", values.ndim, *reversed(values.shape))
        header += encoded(name) + shape + struct.pack("<IQ", 0, len(data))  # Type 0 is F32.
        data += aligned(values.tobytes())
    path.write_bytes(aligned(header) + data)
    return path
