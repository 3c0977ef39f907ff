"""Writes the Hugging Face folder of a benchmark model. It runs in the peers' Python.

GPT-2 is saved again, not used from the hub's cache, because the published file also holds attention
masks, which llama.cpp's converter refuses.
"""

import importlib
import sys
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download, snapshot_download
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    GPT2Config,
    Qwen2Config,
    Qwen2Tokenizer,
)

from scripts.bench import work

QWEN_TOKENS = 151_646
SMOLLM2_FILES = [
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
]


def random_config(model: str) -> Any:
    if model == "medium":
        return GPT2Config.from_pretrained(work.MODELS["gpt2"], n_embd=1024, n_layer=24, n_head=16)
    return Qwen2Config(
        hidden_size=896,
        intermediate_size=4864,
        num_hidden_layers=24,
        num_attention_heads=14,
        num_key_value_heads=2,
        tie_word_embeddings=True,
        rope_theta=1e6,
        bos_token_id=1,
        eos_token_id=2,
    )


def qwen_tokenizer() -> Any:
    """Qwen2's own, from the vocabulary that llama.cpp keeps for its tests."""
    sys.path.append(str(work.LLAMA_SOURCE / "gguf-py"))
    file = work.LLAMA_SOURCE / "models/ggml-vocab-qwen2.gguf"
    fields = importlib.import_module("gguf").GGUFReader(file).fields
    tokens = fields["tokenizer.ggml.tokens"].contents()[:QWEN_TOKENS]
    merges = [tuple(merge.split(" ")) for merge in fields["tokenizer.ggml.merges"].contents()]
    return Qwen2Tokenizer(
        vocab={token: number for number, token in enumerate(tokens)}, merges=merges
    )


def published_files(model: str) -> list[Path]:
    if model == work.REAL_GGUF:
        return [Path(hf_hub_download(work.GGUF_MODELS[model], name)) for name in SMOLLM2_FILES]
    wanted = ["*.json", "*.safetensors", "merges.txt"]
    return list(Path(snapshot_download(work.MODELS[model], allow_patterns=wanted)).iterdir())


def link_published(model: str, folder: Path) -> None:
    """Links to the files in the hub's cache, which saves a large model from being copied."""
    folder.mkdir()
    for file in published_files(model):
        (folder / file.name).symlink_to(file)


def main() -> None:
    model, folder = sys.argv[1:]
    if model in ("granite", work.REAL_GGUF):
        link_published(model, Path(folder))
        return
    if model in ("medium", "qwen"):
        torch.manual_seed(1)
        network = AutoModelForCausalLM.from_config(random_config(model))
    else:
        network = AutoModelForCausalLM.from_pretrained(work.MODELS[model], dtype=torch.float32)
    network.save_pretrained(folder)
    if model == "qwen":
        qwen_tokenizer().save_pretrained(folder)
    else:
        published = work.MODELS["gpt2" if model == "medium" else model]
        AutoTokenizer.from_pretrained(published).save_pretrained(folder)


if __name__ == "__main__":
    main()
