"""Writes the Hugging Face folder of a benchmark model. It runs in the peers' Python.

GPT-2 is saved again, not used from the hub's cache, because the published file also holds attention
masks, which llama.cpp's converter refuses.
"""

import sys

import torch
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

from scripts.bench import work


def main() -> None:
    model, folder = sys.argv[1:]
    published = work.MODELS["gpt2"]
    if model == "medium":
        torch.manual_seed(1)
        config = GPT2Config.from_pretrained(published, n_embd=1024, n_layer=24, n_head=16)
        network = GPT2LMHeadModel(config)
    else:
        network = GPT2LMHeadModel.from_pretrained(published, dtype=torch.float32)
    network.save_pretrained(folder)
    AutoTokenizer.from_pretrained(published).save_pretrained(folder)


if __name__ == "__main__":
    main()
