"""Times `verify` beside `generate` on SmolLM2-1.7B, and gives it three replies that are wrong.

The reply has 256 sampled tokens. Each request has a salt of its own, so none comes from the cache.
"""

import argparse
from statistics import median
from typing import Any

from scripts.bench import work
from scripts.bench.daemon import Daemon
from scripts.bench.report import figure, verdict

TOKENS, CHANGED = 256, 100
TARGET = 5
REQUEST = {
    "messages": [{"role": "user", "content": "Tell a long story about a lighthouse."}],
    "max_tokens": TOKENS,
    "min_tokens": TOKENS,
    "temperature": 0.8,
    "seed": 1,
}


def show_difference(name: str, daemon: Daemon, reply: dict[str, Any], **changes: int) -> None:
    answer = daemon.request("verify", reply=reply["tokens"], **(REQUEST | changes))
    if answer["verified"]:
        raise RuntimeError(f"{name} went unnoticed.")
    print(f"  {name}: caught at token {answer['difference']['index']}")


def measure(weights: str, daemon: Daemon, rounds: int) -> dict[str, Any]:
    generating, verifying = [], []
    for turn in range(rounds):
        reply = daemon.request("generate", cache_salt=f"generate {turn}", logprobs=0, **REQUEST)
        answer = daemon.request("verify", cache_salt=f"verify {turn}", reply=reply, **REQUEST)
        if not answer["verified"]:
            raise RuntimeError(f"A true reply was refused: {answer['difference']}")
        generating.append(reply["timings"]["total_ms"] / 1000)
        verifying.append(answer["timings"]["total_ms"] / 1000)
    gain = median(generating) / median(verifying)
    print(f"{weights}: generate {figure(generating, 's')}, verify {figure(verifying, 's')}")
    print(f"  {gain:.1f}×, {verdict(gain, TARGET, 'd')}")
    return reply


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", nargs="*", default=["Q4_K_M", "Q8_0"])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    reply = None
    for weights in options.weights:
        with Daemon(work.require(work.gguf(work.REAL_GGUF, weights))) as daemon:
            earlier, reply = reply, measure(weights, daemon, options.rounds)
            if earlier:
                show_difference("Another quantisation", daemon, earlier)
                continue
            show_difference("Another seed", daemon, reply, seed=2)
            tokens = list(reply["tokens"])
            tokens[CHANGED] += 1
            show_difference(f"A change of token {CHANGED}", daemon, {"tokens": tokens})


if __name__ == "__main__":
    main()
