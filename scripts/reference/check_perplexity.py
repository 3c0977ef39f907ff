"""Compares `coild perplexity` with Hugging Face transformers on the same windows of a text.

It needs the packages in requirements.txt: python3 -m scripts.reference.check_perplexity FILE
"""

import argparse
import json
import math
import subprocess
from pathlib import Path

import torch
import transformers

from scripts.bench.daemon import binary

TOLERANCE = 0.001
PUBLISHED = (
    "Published for GPT-2 124M on all of WikiText-2, each with its own preparation of the text: "
    "29.41 (the GPT-2 paper, table 3) and 29.94 (the script of Hugging Face's perplexity guide)."
)


def reference(name: str, text: str, window: int, stride: int, windows: int) -> tuple[float, int]:
    """Returns the perplexity and the count of scored tokens. A token is scored in the first window
    that holds both it and some context for it."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    ids = torch.tensor(tokenizer.encode(text, verbose=False))
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    loss, count, done = 0.0, 0, 0
    for begin in range(0, len(ids), stride)[:windows]:
        first, end = max(done, begin + 1), min(begin + window, len(ids))
        logits = model(ids[None, begin:end]).logits[0, first - begin - 1 : -1]
        loss += float(torch.nn.functional.cross_entropy(logits, ids[first:end], reduction="sum"))
        count, done = count + end - first, end
        if end == len(ids):
            break
    return math.exp(loss / count), count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="such as WikiText-2's wiki.test.raw")
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--window", type=int, default=1024)
    parser.add_argument("--stride", type=int, default=1024)
    parser.add_argument("--max-windows", type=int, default=20)
    options = parser.parse_args()

    command = [
        *(binary(), "perplexity", options.text, "--json", "--model", options.model),
        *("--window", options.window, "--stride", options.stride),
        *("--max-windows", options.max_windows),
    ]
    ours = json.loads(subprocess.check_output(list(map(str, command))))

    torch.set_grad_enabled(False)
    text = options.text.read_bytes().decode()
    theirs, count = reference(
        options.model, text, options.window, options.stride, options.max_windows
    )
    difference = ours["perplexity"] / theirs - 1
    print(f"coild:        {ours['perplexity']:.5f} over {ours['scored_tokens']:,} tokens")
    print(f"transformers: {theirs:.5f} over {count:,} tokens")
    print(f"They differ by {difference:+.5%}; {TOLERANCE:.1%} is allowed.\n{PUBLISHED}")
    raise SystemExit(not (abs(difference) <= TOLERANCE and ours["scored_tokens"] == count))


if __name__ == "__main__":
    main()
