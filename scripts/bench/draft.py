"""Measures SmolLM2-1.7B with the 135M as its draft model, beside plain decoding and llama.cpp."""

import argparse
import os
import sys
from contextlib import ExitStack
from dataclasses import replace
from statistics import geometric_mean

from scripts.bench import jobs, work
from scripts.bench.coild import Coild
from scripts.bench.engine import COILD, LLAMA, Conditions, Prompt, Spec
from scripts.bench.llama import Llama
from scripts.bench.report import markdown_table, verdict
from scripts.bench.settings import best
from scripts.bench.speculation import Output, from_coild, from_llama

TARGETS = {"Q8_0": 1.6, "Q4_K_M": 1.3}
TRIAL_QUESTION = "Explain how a lighthouse works."
QUESTIONS = [
    "Why do the seasons change?",
    "Write a short story about a baker who is afraid of the dark.",
    "I am moving to a new city. How can I make friends there?",
    "What are the main differences between cats and dogs as pets?",
    "Describe daily life in ancient Rome.",
    "Draft an email to my neighbour about planting a shared garden.",
]
LLAMA_DRAFTING = [(2, 0.0), (3, 0.0), (4, 0.4), (8, 0.6)]  # The most tokens, and the least chance.


def prompt_for(question: str, coild: Coild) -> Prompt:
    text = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
    return list(coild.request("tokenize", text=text)["tokens"])


def best_llama(weights: str, conditions: Conditions, prompt: Prompt) -> Spec:
    plain = best(LLAMA, weights, jobs.decode)
    draft = f"--spec-type draft-simple --model-draft {work.require(work.gguf('smollm2', 'q8'))}"
    speeds = {}
    for most, least in LLAMA_DRAFTING:
        own = f"{draft} --spec-draft-n-max {most} --spec-draft-p-min {least}"
        spec = replace(plain, settings=f"{plain.settings} {own}")
        with Llama(spec, conditions) as llama:
            output = from_llama(llama, prompt, 0)
        if output.accepted == 0:
            raise RuntimeError("llama.cpp accepted no draft token.")
        speeds[spec] = output.per_second
        print(f"llama.cpp's trial, {most} at {least}: {output.per_second:.1f}", file=sys.stderr)
    return max(speeds, key=speeds.__getitem__)


def ratio(ours: list[Output], theirs: list[Output]) -> tuple[float, str]:
    each = [a.per_second / b.per_second for a, b in zip(ours, theirs, strict=True)]
    mean = geometric_mean(each)
    return mean, f"{mean:.2f}× ({min(each):.2f}–{max(each):.2f})"


def measure(weights: str, conditions: Conditions) -> list[list[str]]:
    with ExitStack() as stack:
        drafting = f"--speculation 8 --draft {work.gguf('smollm2', 'q8')}"
        plain, ours = (
            stack.enter_context(Coild(Spec(COILD, weights, own), conditions))
            for own in ("", drafting)
        )
        trial = prompt_for(TRIAL_QUESTION, plain)
        llama = stack.enter_context(Llama(best_llama(weights, conditions, trial), conditions))
        engines: list[Coild | Llama] = [plain, ours, llama]
        for engine in engines:
            engine.generate_seconds([trial], 8)
        lines = []
        for temperature in (0.0, 0.7):
            outputs: dict[Coild | Llama, list[Output]] = {engine: [] for engine in engines}
            for number, question in enumerate(QUESTIONS):
                prompt = prompt_for(question, plain)
                for engine in engines[::-1] if number % 2 else engines:
                    outputs[engine].append(
                        from_coild(engine, prompt, temperature)
                        if isinstance(engine, Coild)
                        else from_llama(engine, prompt, temperature)
                    )
                if (
                    outputs[ours][-1].tokens != outputs[plain][-1].tokens
                    or outputs[ours][-1].loops()
                ):
                    raise RuntimeError(f"coild's tokens changed, or they loop: {question}")
            gain, shown = ratio(outputs[ours], outputs[plain])
            speeds = [geometric_mean(one.per_second for one in outputs[each]) for each in engines]
            accepted = sum(one.accepted for one in outputs[ours])
            lines.append(
                [
                    f"{weights}, temperature {temperature:g}",
                    *(f"{speed:.1f}" for speed in speeds),
                    f"{accepted} of {sum(one.drafted for one in outputs[ours])}",
                    shown,
                    ratio(outputs[ours], outputs[llama])[1],
                    verdict(gain, None if temperature else TARGETS[weights], ".1f"),
                ]
            )
            print(*lines[-1], sep=" | ", file=sys.stderr)
        return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    conditions = Conditions(work.REAL_GGUF, options.threads)
    lines = [line for weights in options.formats for line in measure(weights, conditions)]
    header = ["work", "plain", "with the draft", "llama.cpp with it", "accepted"]
    print(markdown_table([*header, "over plain", "over llama.cpp", "target"], lines))


if __name__ == "__main__":
    main()
