"""Writes a Llama 3 model with seeded random weights as a GGUF file, in the peers' Python.

Usage: random_gguf CONFIG FILE [F16|Q8_0|Q4_0]. The blocks are drawn directly, as quantising
billions of floats takes many minutes. By default, the tensors have the types that llama-quantize
gives them for Q4_K_M.
"""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from scripts.bench import work

F32, F16, Q8_0, Q4_0, Q4_K, Q6_K = (
    gguf.GGMLQuantizationType[name] for name in ("F32", "F16", "Q8_0", "Q4_0", "Q4_K", "Q6_K")
)
DEVIATION = 0.02
# The root mean square of a random block's weights when its scale is 1.
RMS = {Q8_0: 74, Q4_0: 4.6, Q4_K: 168, Q6_K: 1367}


def tensors(config: Any) -> Iterator[tuple[str, tuple[int, ...], Any]]:
    """Yields each tensor's name, shape and type."""
    width, inner = config["hidden_size"], config["intermediate_size"]
    kv_width = width * config["num_key_value_heads"] // config["num_attention_heads"]
    layers = config["num_hidden_layers"]
    yield "token_embd", (config["vocab_size"], width), Q4_K
    yield "output_norm", (width,), F32
    yield "output", (config["vocab_size"], width), Q6_K
    for layer in range(layers):
        outer = not layers // 8 <= layer < 7 * layers // 8
        finer = Q6_K if outer or (layer - layers // 8) % 3 == 2 else Q4_K
        yield f"blk.{layer}.attn_norm", (width,), F32
        yield f"blk.{layer}.attn_q", (width, width), Q4_K
        yield f"blk.{layer}.attn_k", (kv_width, width), Q4_K
        yield f"blk.{layer}.attn_v", (kv_width, width), finer
        yield f"blk.{layer}.attn_output", (width, width), Q4_K
        yield f"blk.{layer}.ffn_norm", (width,), F32
        yield f"blk.{layer}.ffn_gate", (inner, width), Q4_K
        yield f"blk.{layer}.ffn_up", (inner, width), Q4_K
        yield f"blk.{layer}.ffn_down", (width, inner), finer


def size_bytes(shape: tuple[int, ...], kind: Any) -> int:
    block_weights, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    return int(math.prod(shape) // block_weights * block_bytes)


def draw(generator: Any, shape: tuple[int, ...], kind: Any) -> Any:
    if kind == F32:
        return np.ones(shape, np.float32)
    noise = generator.random_raw(size_bytes(shape, kind) // 8).view(np.uint8)
    if kind == F16:
        return noise.view(np.uint16) & 0x87FF | 0x2000  # Between 2^-7 and 2^-5, of either sign.
    blocks = noise.reshape(-1, gguf.GGML_QUANT_SIZES[kind][1])
    scale = DEVIATION / RMS[kind]
    if kind != Q4_K:
        place = slice(-2, None) if kind == Q6_K else slice(2)
        blocks[:, place] = np.array([scale], np.float16).view(np.uint8)
        return blocks
    # Each group's 6-bit minimum is made equal to its 6-bit scale, which centres it on zero.
    blocks[:, :4] = np.array([scale, 7.5 * scale], np.float16).view(np.uint8)
    blocks[:, 8:12] = blocks[:, 4:8]
    blocks[:, 12:16] = (blocks[:, 12:16] & 0x0F) * 0x11
    return blocks


def add_metadata(writer: Any, config: Any) -> None:
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    # llama.cpp keeps Llama 3's vocabulary for its tests.
    vocabulary = gguf.GGUFReader(work.LLAMA_SOURCE / "models/ggml-vocab-llama-bpe.gguf")
    for name, field in vocabulary.fields.items():
        if name.startswith("tokenizer."):
            writer.add_key_value(name, field.contents(), *field.types)


def main() -> None:
    config_file, file, *chosen = sys.argv[1:]
    config = json.loads(Path(config_file).read_text())
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_file_type(gguf.LlamaFileType["MOSTLY_" + (chosen or ["Q4_K_M"])[0]])
    add_metadata(writer, config)
    listed = [
        (name, shape, gguf.GGMLQuantizationType[chosen[0]] if chosen and kind != F32 else kind)
        for name, shape, kind in tensors(config)
    ]
    for name, shape, kind in listed:
        writer.add_tensor_info(f"{name}.weight", shape, np.float32, size_bytes(shape, kind), kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    generator = np.random.PCG64(1)
    for _, shape, kind in listed:
        writer.write_tensor_data(draw(generator, shape, kind))
    writer.close()


if __name__ == "__main__":
    main()
