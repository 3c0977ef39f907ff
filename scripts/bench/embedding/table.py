"""Embeds passages with MiniLM, beside ONNX Runtime, sentence-transformers and llama.cpp."""

import argparse
import os
import random
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from scripts.bench import cpu, work
from scripts.bench.embedding import engines
from scripts.bench.report import figure, markdown_table

FORMATS = work.formats(work.EMBEDDER)
PASSAGES = 1000
FEWEST_WORDS, MOST_WORDS = 8, 128
LEAST_COSINE = 0.5  # With coild's vector. Below it, an engine is not doing the same work.


def passages(text: Path) -> list[str]:
    words, generator = text.read_text(encoding="utf-8-sig").split(), random.Random(1)
    if len(words) <= MOST_WORDS:
        raise SystemExit(f"{text} must have more than {MOST_WORDS} words.")
    starts = [generator.randrange(len(words) - MOST_WORDS) for _ in range(PASSAGES)]
    return [" ".join(words[at : at + generator.randint(FEWEST_WORDS, MOST_WORDS)]) for at in starts]


def dot(ours: list[float], theirs: list[float]) -> float:
    return sum(a * b for a, b in zip(ours, theirs, strict=True))


@dataclass(frozen=True)
class Tried:
    engine: str
    settings: str
    embed: engines.Embed
    speed: float
    least_cosine: float


def trial_passages(texts: list[str]) -> list[str]:
    """Three runs of neighbours by length, so that a batch has as little padding as in the whole."""
    ordered = sorted(texts, key=len)
    middles = [len(texts) * sixths // 6 for sixths in (1, 3, 5)]
    return [text for at in middles for text in ordered[at - 16 : at + 16]]


def try_all(stack: ExitStack, weights: str, threads: int, texts: list[str]) -> list[Tried]:
    tried: list[Tried] = []
    wanted: engines.Vectors = []
    for name, settings, embed in engines.candidates(stack, weights, threads):
        embed(texts[:8])
        seconds, vectors = embed(texts)
        wanted = wanted or vectors
        cosine = min(map(dot, wanted, vectors))
        if len(vectors) != len(texts) or cosine < LEAST_COSINE:
            raise SystemExit(f"{name} ({settings}) and coild give different vectors.")
        tried.append(Tried(name, settings, embed, len(texts) / seconds, cosine))
        print(f"trial {tried[-1].speed:8.1f}  {name} {settings}", file=sys.stderr)
    return tried


def measure(weights: str, texts: list[str], options: argparse.Namespace) -> list[list[str]]:
    with ExitStack() as stack:
        coild, *peers = try_all(stack, weights, options.threads, trial_passages(texts))
        peers.sort(key=lambda each: -each.speed)
        # A short trial can put a peer's settings in the wrong order, so its best two go on.
        finalists = [
            each
            for name in dict.fromkeys(each.engine for each in peers)
            for each in [each for each in peers if each.engine == name][:2]
        ]
        racing = [each for each in finalists if each.speed >= options.within * peers[0].speed]
        speeds: dict[Tried, list[float]] = {each: [] for each in [coild, *racing]}
        for number in range(options.rounds):
            for each in reversed(speeds) if number % 2 else speeds:
                speeds[each].append(len(texts) / each.embed(texts)[0])
                print(
                    f"{number + 1}/{options.rounds} {speeds[each][-1]:8.1f}  {each.engine}",
                    file=sys.stderr,
                )

    def line(each: Tried) -> list[str]:
        start = [weights, each.engine, each.settings, f"{each.least_cosine:.3f}"]
        if each not in speeds:
            return [*start, f"{each.speed:.0f} in the trial", ""]
        return [
            *start,
            figure(speeds[each], ""),
            f"{median(speeds[coild]) / median(speeds[each]):.2f}×",
        ]

    return [line(each) for each in [coild, *finalists]]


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
    print(
        markdown_table(
            ["weights", "engine", "settings", "least cosine", "passages/s", "coild's lead"], lines
        )
    )


if __name__ == "__main__":
    main()
