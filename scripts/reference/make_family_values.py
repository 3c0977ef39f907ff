"""Writes tests/reference/families.json and smollm2.json: what transformers computes at f32.

It needs the packages in requirements.txt: python3 -m scripts.reference.make_family_values
"""

import json
import random
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer

from scripts.reference.families import SMOLLM2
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
    write("families.json", tokens=json.dumps(tokens), scores=one_case_a_line(cases))


def smollm2() -> None:
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(SMOLLM2), load(SMOLLM2)
    chats = []
    for messages in CHATS:
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=False
        )
        chats.append({"messages": messages, "prompt": prompt, **greedy(model, prompt)})
    text = "\n\n".join(PROMPTS)
    # transformers 5 leaves out the published tokenizer's step for digits, which this text needs.
    tokens = Tokenizer.from_pretrained(SMOLLM2).encode(text).ids
    score = {"text": text, **scored(model, tokens)}
    write(
        "smollm2.json",
        model=json.dumps(SMOLLM2),
        score=json.dumps(score),
        greedy=one_case_a_line(chats),
    )


def main() -> None:
    torch.set_grad_enabled(False)
    tiny_families()
    smollm2()


if __name__ == "__main__":
    main()
