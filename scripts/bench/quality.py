"""Perplexity and mean KL divergence from f32 for each format, beside llama.cpp's same format.

llama-perplexity cuts the text into windows and scores the second half of each. The tokens that it
used are then given to coild, so both score the same ones. Each engine is compared with its own f32.
"""

import argparse
import json
import os
import re
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from scripts.bench import report, work
from scripts.bench.daemon import BINARY
from scripts.bench.engine import Conditions, Spec, expect
from scripts.bench.llama import Llama

MODEL = "gpt2"
WINDOW = 1024
SCORE_FROM = WINDOW // 2 + 1
FORMATS = ["f16", "q8", "q4"]


def llama_perplexity(file: Path, window: int, *flags: str | Path) -> str:
    command = [
        work.require(work.llama_tool("llama-perplexity")),
        *("--model", work.require(file)),
        *("--ctx-size", str(window), "--batch-size", str(window), *flags),
    ]
    return subprocess.check_output(command, stderr=subprocess.STDOUT, text=True, errors="replace")


def number_after(label: str, log: str) -> float:
    if found := re.search(rf"{label}\s*(-?[\d.]+)", log):
        return float(found[1])
    raise RuntimeError(f"llama-perplexity printed no {label!r}. Its log ends with:\n{log[-2000:]}")


def tokens_in(logits_file: Path) -> tuple[int, ...]:
    with logits_file.open("rb") as file:
        _magic, window, _vocabulary, windows = struct.unpack("<8s3i", file.read(20))
        return struct.unpack(f"<{window * windows}i", file.read(4 * window * windows))


def measure_llama(text: Path, windows: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(dir=work.ROOT) as folder:
        logits = Path(folder) / "logits"  # About 50 MB for each window.
        log = llama_perplexity(
            work.gguf(MODEL, "f32"),
            WINDOW,
            *("--file", text, "--no-escape", "--chunks", str(windows)),
            *("--kl-divergence-base", logits, "-ctk", "f32", "-ctv", "f32"),
        )
        formats = {"f32": {"perplexity": number_after("Final estimate: PPL =", log), "mean_kl": 0}}
        for weights in FORMATS:
            log = llama_perplexity(
                work.gguf(MODEL, weights), WINDOW, "--kl-divergence-base", logits, "--kl-divergence"
            )
            formats[weights] = {
                "perplexity": number_after(r"Mean PPL\(Q\)\s*:", log),
                "mean_kl": number_after(r"Mean\s+KLD:", log),
            }
        tokens = tokens_in(logits)
    for weights, result in formats.items():
        with Llama(Spec("", weights), Conditions(MODEL, len(os.sched_getaffinity(0)))) as server:
            result["weight_bytes"] = server.weight_bytes()
    return {"formats": formats, "tokens": tokens}


def divergence_program() -> Path:
    program = BINARY.with_name("coild_divergence")
    if not program.exists():
        raise SystemExit(f"{program} is missing. It is built with the tests: run scripts/test.")
    return program


def measure_coild(tokens_file: Path, scored: int) -> dict[str, Any]:
    arguments = [work.checkpoint(MODEL), ",".join(FORMATS), tokens_file, WINDOW, SCORE_FROM]
    output = subprocess.check_output([divergence_program(), *map(str, arguments)], text=True)
    results = [json.loads(line) for line in output.splitlines()]
    for result in results:
        expect("coild's scored tokens", result["tokens"], scored)
    return {result["weights"]: result for result in results}


def change(results: Any, weights: str) -> float:
    return float(results[weights]["perplexity"] / results["f32"]["perplexity"] - 1)


def verdict(weights: str, coild: Any, llama: Any) -> str:
    ours, theirs = coild[weights], llama[weights]
    no_worse = change(coild, weights) <= change(llama, weights) and (
        ours["mean_kl"] <= theirs["mean_kl"]
    )
    if weights == "q4":
        target = "no worse than the peer, within 5% of its bytes"
        met = no_worse and ours["weight_bytes"] <= 1.05 * theirs["weight_bytes"]
    else:
        target = "within 0.5% of f32, or no worse than the peer"
        met = abs(change(coild, weights)) <= 0.005 or no_worse
    return f"{target}: {'met' if met else '**missed**'}"


def cells(results: Any, weights: str) -> list[str]:
    result = results[weights]
    return [
        f"{result['weight_bytes'] / 1e6:.1f}",
        f"{result['perplexity']:.3f} ({change(results, weights):+.2%})",
        f"{result['mean_kl']:.6f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="such as WikiText-2's wiki.test.raw")
    parser.add_argument("--windows", type=int, default=8)
    options = parser.parse_args()

    # llama.cpp's figures do not change as coild does, so they are kept.
    stem = (
        work.ROOT / f"quality-{options.text.name}-{options.text.stat().st_size}-{options.windows}"
    )
    kept, tokens_file = Path(f"{stem}.json"), Path(f"{stem}.tokens")
    if not kept.exists():
        kept.write_text(json.dumps(measure_llama(options.text, options.windows)))
    peer = json.loads(kept.read_text())
    tokens_file.write_text(" ".join(map(str, peer["tokens"])) + "\n")

    windows = len(peer["tokens"]) // WINDOW
    scored = windows * (WINDOW - SCORE_FROM)
    coild, llama = measure_coild(tokens_file, scored), peer["formats"]
    lines = []
    for weights in ["f32", *FORMATS]:
        target = verdict(weights, coild, llama) if weights in FORMATS else ""
        lines.append([weights, "coild", *cells(coild, weights), target])
        lines.append(["", f"llama.cpp {work.GGUF_TYPES[weights]}", *cells(llama, weights), ""])
    print(f"{options.text.name}: {scored:,} tokens, the second halves of {windows} windows.\n")
    print(
        report.markdown_table(["format", "engine", "MB", "perplexity", "mean KL", "target"], lines)
    )


if __name__ == "__main__":
    main()
