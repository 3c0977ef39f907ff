"""Keeps a CTranslate2 model loaded and times one batch for each line of input.

It runs in the peers' Python. A line is [prompts, new tokens, whether the clock starts at the first
new token], and the answer is [seconds, tokens made].
"""

import json
import sys
import time
from pathlib import Path

import ctranslate2


def main() -> None:
    folder, compute_type, threads = sys.argv[1:]
    generator = ctranslate2.Generator(folder, compute_type=compute_type, intra_threads=int(threads))
    vocabulary = json.loads((Path(folder) / "vocabulary.json").read_bytes())
    arrivals: list[float] = []
    for line in sys.stdin:
        prompts, tokens, from_first_token = json.loads(line)
        batch = [[vocabulary[token] for token in prompt] for prompt in prompts]
        arrivals.clear()
        start = time.perf_counter()
        results = generator.generate_batch(
            batch,
            max_length=tokens,
            min_length=tokens,
            include_prompt_in_result=False,  # Only then is a prompt run in one pass.
            callback=(lambda _: arrivals.append(time.perf_counter())) if from_first_token else None,
        )
        seconds = arrivals[-1] - arrivals[0] if from_first_token else time.perf_counter() - start
        count = sum(len(result.sequences_ids[0]) for result in results)
        print(json.dumps([seconds, count]), flush=True)


if __name__ == "__main__":
    main()
