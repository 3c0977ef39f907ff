"""Measures decoding with guesses against plain decoding, in coild and in llama.cpp.

The model is SmolLM2-135M-Instruct at 8 bits. Work that quotes its prompt is decoded greedily, and
open-ended work is sampled with a fixed seed.
A loop would flatter guesses, so an output in which one is found is an error.
"""

import argparse
import os
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from scripts.bench import jobs
from scripts.bench.coild import Coild
from scripts.bench.engine import COILD, LLAMA, Conditions, Prompt, Spec
from scripts.bench.llama import Llama
from scripts.bench.report import markdown_table, verdict
from scripts.bench.settings import LLAMA_LOOKUP, best
from scripts.bench.turns import Engines, Turn

TARGETS = {"quoting": 1.8, "open": 0.97}
TEMPERATURES = {"quoting": 0.0, "open": 0.8}
MAX_TOKENS = 112
LOOP_TOKENS = 12


@dataclass(frozen=True)
class Output:
    tokens: list[int]
    per_second: float
    guesses: int
    kept: int

    def loops(self) -> bool:
        runs = list(zip(*(self.tokens[i:] for i in range(LOOP_TOKENS)), strict=False))
        return len(set(runs)) < len(runs)

    def acceptance(self) -> str:
        return f"{self.kept} of {self.guesses}"


def from_coild(coild: Coild, prompt: Prompt, temperature: float) -> Output:
    before = coild.request("status")["totals"]
    reply = coild.request(
        "generate", prompt=prompt, max_tokens=MAX_TOKENS, temperature=temperature, seed=1
    )
    after = coild.request("status")["totals"]
    seconds = (reply["timings"]["total_ms"] - reply["timings"]["first_token_ms"]) / 1000
    counts = (after[name] - before[name] for name in ("guesses", "kept_guesses"))
    return Output(reply["tokens"], (len(reply["tokens"]) - 1) / seconds, *counts)


def from_llama(llama: Llama, prompt: Prompt, temperature: float) -> Output:
    sampling = {"samplers": ["temperature"]} if temperature else {"samplers": ["top_k"], "top_k": 1}
    reply = llama.complete(
        prompt, MAX_TOKENS, temperature=temperature, seed=1, return_tokens=True, **sampling
    )
    timings = reply["timings"]
    per_second = (timings["predicted_n"] - 1) / timings["predicted_ms"] * 1000
    counts = (timings.get(name, 0) for name in ("draft_n", "draft_n_accepted"))
    return Output(reply["tokens"], per_second, *counts)


class Case:
    """A job for every engine, which keeps what each of them last wrote."""

    def __init__(self, kind: str, fields: dict[str, str], coild: Coild) -> None:
        self.kind, self.__name__ = kind, fields["name"]
        question = f"{fields['ask']}\n\n{fields.get('text', '')}".rstrip()
        text = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        text += fields.get("opening", "")
        self.prompt: Prompt = coild.request("tokenize", text=text)["tokens"]
        self.outputs: dict[Any, Output] = {}

    def __call__(self, engine: Any) -> float:
        run: Any = from_coild if isinstance(engine, Coild) else from_llama
        self.outputs[engine] = run(engine, self.prompt, TEMPERATURES[self.kind])
        return self.outputs[engine].per_second


def measure(rounds: int, threads: int) -> str:
    llama = best(LLAMA, "q8", jobs.decode)
    specs = [
        Spec(COILD, "q8"),
        Spec(COILD, "q8", "--speculation 8"),
        llama,
        replace(llama, settings=f"{llama.settings} {LLAMA_LOOKUP}"),
    ]
    kinds = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    with Engines(Conditions("smollm2", threads)) as engines:
        cases = [Case(kind, x, engines[specs[0]]) for kind in kinds for x in kinds[kind]]
        samples = engines.alternate([Turn(spec, x) for x in cases for spec in specs], rounds)

        lines, summary = [], []
        gains: dict[str, list[float]] = {kind: [] for kind in kinds}
        for case in cases:
            plain, ours, _, theirs = (case.outputs[engines[spec]] for spec in specs)
            if ours.tokens != plain.tokens:
                raise RuntimeError(f"Guesses changed coild's tokens in: {case.__name__}.")
            if ours.loops():
                raise RuntimeError(f"coild's output has a loop in: {case.__name__}.")
            rates = [median(samples[Turn(spec, case)]) for spec in specs]
            gains[case.kind].append(rates[1] / rates[0])
            lines.append(
                [
                    f"{case.__name__}, {len(ours.tokens)} tokens",
                    f"{rates[0]:.0f} → {rates[1]:.0f}: {rates[1] / rates[0]:.2f}×",
                    ours.acceptance(),
                    f"{rates[2]:.0f} → {rates[3]:.0f}: {rates[3] / rates[2]:.2f}×",
                    theirs.acceptance() + (", in a loop" if theirs.loops() else ""),
                ]
            )
        for kind, target in TARGETS.items():
            gain = geometric_mean(gains[kind])
            summary.append(f"{kind} {gain:.2f}× ({verdict(gain, target, '.2f')})")
        header = ["work", "coild, tokens/s", "guesses kept", "llama.cpp, tokens/s", "guesses kept"]
        table = markdown_table(header, lines)
        return f"{table}\n\nGeometric means: {', '.join(summary)}. {engines.disturbance()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    print(measure(options.rounds, options.threads))


if __name__ == "__main__":
    main()
