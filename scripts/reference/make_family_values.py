"""Writes what transformers computes at f32 to tests/reference: families.json for the tiny models,
and a file for each published one.

It needs the packages in requirements.txt: python3 -m scripts.reference.make_family_values
"""

import argparse
import json
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer

from scripts.reference.families import GRANITE, SMOLLM2, SMOLLM3
from scripts.reference.make_values import OUTPUT, PROMPTS, greedy, one_case_a_line, scored
from tests.harness.tiny_model import END, TinyModel
from tests.reference.tiny_families import FAMILIES, write_family

SCORED_TOKENS = 300
CHATS = [
    [{"role": "user", "content": "What is the capital of France, and why?"}],
    [
        {"role": "system", "content": "You write Python."},
        {"role": "user", "content": "Add up the numbers from 1 to 1234."},
    ],
    [
        {"role": "user", "content": "Hello! 東京 😂"},
        {"role": "assistant", "content": "Hello."},
        {"role": "user", "content": "Tell me a story about a lighthouse."},
    ],
]
# Without a system message, Granite's template writes one with today's date.
GRANITE_CHATS = [[{"role": "system", "content": "You are a helpful assistant."}, *CHATS[0]]]
# SmolLM3's template writes the date too, unless the system message overrides that.
SMOLLM3_CHATS = [[{"role": "system", "content": "/system_override Be brief. /no_think"}, *CHATS[0]]]


def load(model: str | Path) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32).eval()


def write(name: str, **parts: str) -> None:
    source = f"transformers {transformers.__version__}, torch {torch.__version__}, float32"
    members = "".join(f',\n"{key}": {text}' for key, text in parts.items())
    (OUTPUT / name).write_text(f'{{"source": "{source}"{members}}}\n', encoding="utf-8")


def tiny_families() -> None:
    tokens = random.Random(1).choices(range(END), k=SCORED_TOKENS)
    cases = []
    for family in ["gpt2", *FAMILIES]:
        with tempfile.TemporaryDirectory() as name:
            folder = TinyModel().write(Path(name))
            model = load(folder if family == "gpt2" else write_family(family, folder))
            cases.append({"family": family, "logprobs": scored(model, tokens)["logprobs"]})
            if family == "phi4-mini":
                short = scored(model, tokens[:100])["logprobs"]
                cases.append({"family": f"{family}, short", "logprobs": short})
    write("families.json", tokens=json.dumps(tokens), scores=one_case_a_line(cases))


def published(name: str, file: str, conversations: list[list[dict[str, str]]], text: str) -> None:
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(name), load(name)
    chats = []
    for messages in conversations:
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=False
        )
        chats.append({"messages": messages, "prompt": prompt, **greedy(model, prompt)})
    # transformers 5 leaves out the published tokenizer's step for digits, which this text needs.
    tokens = Tokenizer.from_pretrained(name).encode(text).ids
    score = {"text": text, **scored(model, tokens)}
    write(file, model=json.dumps(name), score=json.dumps(score), greedy=one_case_a_line(chats))


def main() -> None:
    makers: dict[str, Callable[[], None]] = {
        "families": tiny_families,
        "smollm2": lambda: published(SMOLLM2, "smollm2.json", CHATS, "\n\n".join(PROMPTS)),
        "smollm3": lambda: published(
            SMOLLM3, "smollm3.json", SMOLLM3_CHATS, "\n\n".join(PROMPTS[:12])
        ),
        "granite": lambda: published(
            GRANITE, "granite.json", GRANITE_CHATS, "\n\n".join(PROMPTS[:12])
        ),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=makers, default=list(makers))
    torch.set_grad_enabled(False)
    for name in parser.parse_args().only:
        makers[name]()


if __name__ == "__main__":
    main()
