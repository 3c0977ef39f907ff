"""Measures what a cached constraint costs in decoding speed, on one daemon, in alternating turns.

Each constraint outlasts the tokens that are timed. Exits with status 1 if one costs more than 5%.
"""

import argparse
import statistics
from typing import Any

from scripts.bench.daemon import Daemon
from scripts.bench.engine import expect

MAX_COST = 0.05
TOKENS = 32


def schema(value: dict[str, Any]) -> dict[str, Any]:
    return {
        "response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": value}}
    }


PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 20},
        "age": {"type": "integer", "minimum": 0, "maximum": 120},
        "role": {"enum": ["author", "editor", "reader"]},
    },
    "required": ["name", "age", "role"],
}
CONSTRAINTS = {
    "a list of objects": schema({"type": "array", "items": PERSON, "minItems": 10}),
    "a long string": schema({"type": "string", "minLength": 500}),
    # No shortcut applies here, and most tokens have to be walked to their ends.
    "a regex of words": {"regex": "( [A-Za-z]{1,12}){100}"},
}


def token_ms(daemon: Daemon, seed: int, options: dict[str, Any]) -> float:
    reply = daemon.request("generate", prompt="The team:", max_tokens=TOKENS, seed=seed, **options)
    expect("new tokens", reply["usage"]["completion_tokens"], TOKENS)
    return float(reply["timings"]["total_ms"] - reply["timings"]["first_token_ms"]) / (TOKENS - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--weights", default="q8")
    parser.add_argument("--rounds", type=int, default=40)
    arguments = parser.parse_args()

    costs = []
    with Daemon(arguments.model, ["--weights", arguments.weights]) as daemon:
        print("| constraint | free, tokens/s | constrained | cost | quartiles of the rounds |")
        print("|---|---|---|---|---|")
        for name, constraint in CONSTRAINTS.items():
            token_ms(daemon, 0, constraint)
            free: list[float] = []
            bound: list[float] = []
            for seed in range(arguments.rounds):
                turns = [(free, {"ignore_eos": True}), (bound, constraint)]
                for times, options in reversed(turns) if seed % 2 else turns:
                    times.append(token_ms(daemon, seed, options))
            low, cost, high = statistics.quantiles(
                1 - plain / slow for plain, slow in zip(free, bound, strict=True)
            )
            rates = " | ".join(f"{1000 / statistics.median(x):.0f}" for x in (free, bound))
            print(f"| {name} | {rates} | {cost:.1%} | {low:.1%} to {high:.1%} |")
            costs.append(cost)
    if max(costs) > MAX_COST:
        raise SystemExit(f"A constraint costs more than {MAX_COST:.0%}.")


if __name__ == "__main__":
    main()
