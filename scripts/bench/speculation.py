"""Measures speculative decoding against plain decoding, in coild and in llama.cpp.

The model is SmolLM2-135M-Instruct at 8 bits. Work that quotes its prompt is decoded greedily, and
open-ended work is sampled with a fixed seed.
An output that loops is an error, because it would flatter speculation. Two processes of one engine
can differ in speed for as long as they live, so every pair of rounds starts new ones.
"""

import argparse
import os
import sys
import tomllib
from collections import defaultdict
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
    drafted: int
    accepted: int

    def loops(self) -> bool:
        runs = list(zip(*(self.tokens[i:] for i in range(LOOP_TOKENS)), strict=False))
        return len(set(runs)) < len(runs)


# For each kind and name of a case, each engine's outputs: plain, and then with speculation.
Results = dict[tuple[str, str], list[list[Output]]]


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
    """A job for every engine, which keeps what each of them wrote."""

    def __init__(self, kind: str, fields: dict[str, str], coild: Coild) -> None:
        self.kind, self.__name__ = kind, fields["name"]
        question = f"{fields['ask']}\n\n{fields.get('text', '')}".rstrip()
        text = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        text += fields.get("opening", "")
        self.prompt: Prompt = coild.request("tokenize", text=text)["tokens"]
        self.outputs: dict[Any, list[Output]] = defaultdict(list)

    def __call__(self, engine: Any) -> float:
        run: Any = from_coild if isinstance(engine, Coild) else from_llama
        self.outputs[engine].append(run(engine, self.prompt, TEMPERATURES[self.kind]))
        return self.outputs[engine][-1].per_second


def gain(plain: list[Output], speculating: list[Output]) -> float:
    return median(b.per_second / a.per_second for a, b in zip(plain, speculating, strict=True))


def cells(plain: list[Output], speculating: list[Output]) -> list[str]:
    before, after = (median(x.per_second for x in outputs) for outputs in (plain, speculating))
    last = speculating[-1]
    return [
        f"{before:.0f} → {after:.0f}: {gain(plain, speculating):.2f}×",
        f"{last.accepted} of {last.drafted}" + (", in a loop" if last.loops() else ""),
    ]


def measure(starts: int, threads: int) -> Results:
    llama = best(LLAMA, "q8", jobs.decode)
    specs = [
        Spec(COILD, "q8"),
        Spec(COILD, "q8", "--speculation 8"),
        llama,
        replace(llama, settings=f"{llama.settings} {LLAMA_LOOKUP}"),
    ]
    kinds = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    results: Results = defaultdict(lambda: [[] for _ in specs])
    for start in range(starts):
        with Engines(Conditions("smollm2", threads)) as engines:
            loaded = {spec: engines[spec] for spec in (specs[::-1] if start % 2 else specs)}
            cases = [Case(kind, x, loaded[specs[0]]) for kind in kinds for x in kinds[kind]]
            engines.alternate([Turn(spec, case) for case in cases for spec in specs], 2)
            print(engines.disturbance(), file=sys.stderr)
        for case in cases:
            for outputs, spec in zip(results[case.kind, case.__name__], specs, strict=True):
                outputs += case.outputs[loaded[spec]]
    return results


def report(results: Results) -> str:
    lines = []
    gains = defaultdict(list)
    for (kind, name), (plain, ours, their_plain, theirs) in results.items():
        if any(output.tokens != plain[0].tokens for output in plain + ours):
            raise RuntimeError(f"coild's tokens changed in: {name}.")
        if ours[0].loops():
            raise RuntimeError(f"coild's output has a loop in: {name}.")
        gains[kind].append((gain(plain, ours), gain(their_plain, theirs)))
        work = f"{name}, {len(ours[0].tokens)} tokens"
        lines.append([work, *cells(plain, ours), *cells(their_plain, theirs)])
    for kind, target in TARGETS.items():
        our_mean, their_mean = map(geometric_mean, zip(*gains[kind], strict=True))
        judged = f"**{our_mean:.2f}×** ({verdict(our_mean, target, '.2f')})"
        lines.append([f"Geometric mean, {kind}", judged, "", f"{their_mean:.2f}×", ""])
    accepted = "draft tokens accepted"
    header = ["work", "coild, tokens/s", accepted, "llama.cpp, tokens/s", accepted]
    return markdown_table(header, lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=4, help="each has two rounds")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    print(report(measure(options.starts, options.threads)))


if __name__ == "__main__":
    main()
