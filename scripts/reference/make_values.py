"""Writes tests/reference/*.json: what Hugging Face transformers computes at f32.

It needs the packages in requirements.txt: python3 -m scripts.reference.make_values
"""

import json
from pathlib import Path
from typing import Any

import torch
import transformers

MODELS = ["distilbert/distilgpt2", "openai-community/gpt2"]
OUTPUT = Path(__file__).resolve().parents[2] / "tests/reference"
GREEDY_TOKENS = 64

# The lengths lie on both sides of the sizes that tiles, KV blocks and prompt chunks tend to have.
SCORED_LENGTHS = [1, 2, 3, 7, 16, 33, 65, 127, 257, 1024]

PROMPTS = [
    "The",
    "The dog",
    "Once upon a time, in a village at the foot of a glacier,",
    "The three largest cities in Australia are",
    "def fibonacci(n):\n    if n < 2:\n        return",
    "Q: Why is the sky blue?\nA:",
    "1, 2, 3, 5, 8, 13,",
    "Dear Ms. Okafor,\n\nThank you for your letter of 4 March.",
    "To bake a loaf of rye bread, first",
    "Le chat dort sur le canapé, et",
    "東京は日本の",
    "I can't believe it 😂😂 she actually",
    "BREAKING: The central bank said on Tuesday that",
    '"Where were you last night?" the inspector asked.',
    "In mathematics, a prime number is",
    "<html>\n<head>\n<title>",
    "   Leading spaces and\ttabs",
    "The match was decided in the 89th minute, when",
    "Side effects may include",
    "The lighthouse keeper had not spoken to anyone since the supply boat left in October. Each "
    "morning he climbed the hundred and twelve steps, wiped the salt from the glass, and wrote the "
    "wind and the weather in a book that nobody read. On the first day of the new year he saw",
]


def sampled(model: Any, prompt: list[int], length: int) -> list[int]:
    """Continues the prompt to a given length by sampling, so the text is the model's own."""
    if length <= len(prompt):
        return prompt[:length]
    wanted = length - len(prompt)
    output = model.generate(
        torch.tensor([prompt]), do_sample=True, min_new_tokens=wanted, max_new_tokens=wanted
    )
    return list(output[0].tolist())


def scored(model: Any, tokens: list[int]) -> dict[str, Any]:
    ids = torch.tensor([tokens])
    logprobs = model(ids).logits[0, :-1].double().log_softmax(-1).gather(1, ids[0, 1:, None])
    return {"tokens": tokens, "logprobs": [round(x, 5) for x in logprobs.flatten().tolist()]}


def greedy(model: Any, prompt: list[int]) -> dict[str, Any]:
    """Takes the likeliest token each time, end-of-text included. The margin is the narrowest lead
    of a winner, which tells whether rounding alone could change the result."""
    ids, cache = torch.tensor([prompt]), None
    tokens, margins = [], []
    for _ in range(GREEDY_TOKENS):
        output = model(ids, cache=cache, use_cache=True, logits_to_keep=1)
        best = output.logits[0, -1].topk(2)
        tokens.append(int(best.indices[0]))
        margins.append(float(best.values[0] - best.values[1]))
        ids, cache = best.indices[None, :1], output.cache
    return {"tokens": tokens, "margin": round(min(margins), 5)}


def one_case_a_line(cases: list[dict[str, Any]]) -> str:
    lines = (json.dumps(case, ensure_ascii=False, separators=(",", ":")) for case in cases)
    return "[\n" + ",\n".join(lines) + "\n]"


def main() -> None:
    torch.set_grad_enabled(False)
    for name in MODELS:
        torch.manual_seed(1)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
        prompts = [tokenizer.encode(text) for text in PROMPTS]
        scores = [
            scored(model, sampled(model, prompt, length))
            for prompt, length in zip(prompts[1::2], SCORED_LENGTHS, strict=True)
        ]
        continuations = [
            {"prompt": text, **greedy(model, prompt)}
            for text, prompt in zip(PROMPTS, prompts, strict=True)
        ]
        source = f"transformers {transformers.__version__}, torch {torch.__version__}, float32"
        (OUTPUT / f"{name.split('/')[1]}.json").write_text(
            f'{{"model": "{name}",\n"source": "{source}",\n'
            f'"scores": {one_case_a_line(scores)},\n'
            f'"greedy": {one_case_a_line(continuations)}}}\n',
            encoding="utf-8",
        )


if __name__ == "__main__":
    main()
