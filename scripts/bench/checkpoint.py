"""Writes the Hugging Face folder of a benchmark model. It runs in the peers' Python.

GPT-2 is saved again, not used from the hub's cache, because the published file also holds attention
masks, which llama.cpp's converter refuses.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Config, Qwen2Config

from scripts.bench import work

QWEN_TOKENS = 151_665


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


def pad_tokenizer(file: Path, size: int) -> None:
    """Adds tokens that no text gives, so that both engines choose among as many as Qwen has."""
    tokenizer = json.loads(file.read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary.update({f"spare{number}": number for number in range(len(vocabulary), size)})
    file.write_text(json.dumps(tokenizer))


def main() -> None:
    model, folder = sys.argv[1:]
    published = work.MODELS["gpt2" if model in work.GPT2_MODELS else "smollm2"]
    if published == work.MODELS[model]:
        network = AutoModelForCausalLM.from_pretrained(published, dtype=torch.float32)
    else:
        torch.manual_seed(1)
        network = AutoModelForCausalLM.from_config(random_config(model))
    network.save_pretrained(folder)
    AutoTokenizer.from_pretrained(published).save_pretrained(folder)
    if model == "qwen":
        pad_tokenizer(Path(folder) / "tokenizer.json", QWEN_TOKENS)


if __name__ == "__main__":
    main()
