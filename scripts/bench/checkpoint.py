"""Writes the Hugging Face folder of a benchmark model. It runs in the peers' Python.

GPT-2 is saved again, not used from the hub's cache, because the published file also holds attention
masks, which llama.cpp's converter refuses.
"""

import sys
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download, snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer

from scripts.bench import work
from scripts.bench.random_checkpoint import write_random

SMOLLM2_FILES = [
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
]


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
    if model in ("medium", "qwen", *work.FAMILIES):
        write_random(model, Path(folder))
        return
    if model == work.EMBEDDER:
        wanted = ["*.json", "model.safetensors"]
        snapshot_download(work.GGUF_MODELS[model], allow_patterns=wanted, local_dir=folder)
        return
    name = work.MODELS[model]
    AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).save_pretrained(folder)
    AutoTokenizer.from_pretrained(name).save_pretrained(folder)


if __name__ == "__main__":
    main()
