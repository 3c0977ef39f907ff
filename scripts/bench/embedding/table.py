"""Embeds passages with MiniLM, beside ONNX Runtime, sentence-transformers and llama.cpp."""

import argparse
import os
import random
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from scripts.bench import cpu, work
from scripts.bench.embedding import engines
from scripts.bench.engine import COILD
from scripts.bench.report import figure, markdown_table

FORMATS = work.formats(work.EMBEDDER)
PASSAGES, TRIAL_PASSAGES = 1000, 96
FEWEST_WORDS, MOST_WORDS = 8, 128
LEAST_COSINE = 0.9  # With coild's vector. Below it, an engine is not doing the same work.


def passages(text: Path) -> list[str]:
    words, generator = text.read_text(encoding="utf-8-sig").split(), random.Random(1)
    if len(words) <= MOST_WORDS:
        raise SystemExit(f"{text} must have more than {MOST_WORDS} words.")
    starts = [generator.randrange(len(words) - MOST_WORDS) for _ in range(PASSAGES)]
    return [" ".join(words[at : at + generator.randint(FEWEST_WORDS, MOST_WORDS)]) for at in starts]


def best_settings(
    stack: ExitStack, weights: str, threads: int, texts: list[str]
) -> dict[str, tuple[float, str, engines.Embed]]:
    """Each engine's seconds in its best trial, with those settings and that function."""
    best: dict[str, tuple[float, str, engines.Embed]] = {}
    wanted: engines.Vectors = []
    for name, settings, embed in engines.candidates(stack, weights, threads):
        embed(texts[:8])
        seconds, vectors = embed(texts)
        wanted = wanted or vectors
        for ours, theirs in zip(wanted, vectors, strict=True):
            if sum(a * b for a, b in zip(ours, theirs, strict=True)) < LEAST_COSINE:
                raise SystemExit(f"{name} ({settings}) and coild give different vectors.")
        print(f"trial {len(texts) / seconds:8.1f}  {name} {settings}", file=sys.stderr)
        if name not in best or seconds < best[name][0]:
            best[name] = seconds, settings, embed
    return best


def measure(weights: str, texts: list[str], options: argparse.Namespace) -> list[list[str]]:
    with ExitStack() as stack:
        best = best_settings(stack, weights, options.threads, texts[:TRIAL_PASSAGES])
        quickest = min(trial[0] for name, trial in best.items() if name != COILD)
        speeds: dict[str, list[float]] = {
            name: []
            for name, trial in best.items()
            if name == COILD or quickest / trial[0] >= options.within
        }
        for number in range(options.rounds):
            for name in reversed(speeds) if number % 2 else speeds:
                speeds[name].append(len(texts) / best[name][2](texts)[0])
                print(
                    f"{number + 1}/{options.rounds} {speeds[name][-1]:8.1f}  {name}",
                    file=sys.stderr,
                )
    return [
        [
            weights,
            name,
            settings,
            figure(speeds[name], ""),
            f"{median(speeds[COILD]) / median(speeds[name]):.2f}×",
        ]
        if name in speeds
        else [weights, name, settings, f"{TRIAL_PASSAGES / seconds:.0f} in the trial", ""]
        for name, (seconds, settings, _) in best.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("text", type=Path, help="such as WikiText-2's wiki.test.raw")
    add("--weights", nargs="+", choices=FORMATS, default=FORMATS)
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--rounds", type=int, default=5)
    add("--within", type=float, default=0, metavar="SHARE", help="drop peers behind in the trial")
    options = parser.parse_args()
    if min(options.rounds, options.threads) < 1 or not options.text.is_file():
        parser.error("the text must be a file, and --rounds and --threads at least 1")
    texts = passages(options.text)
    lines = [line for weights in options.weights for line in measure(weights, texts, options)]
    print(f"CPU: {cpu.name()}, {options.threads} threads.\n")
    print(markdown_table(["weights", "engine", "settings", "passages/s", "coild's lead"], lines))


if __name__ == "__main__":
    main()
