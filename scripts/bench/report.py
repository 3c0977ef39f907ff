"""Turns a results file into a Markdown table of ratios and targets, and into a chart."""

import argparse
import json
from pathlib import Path
from statistics import median
from typing import Any

from scripts.bench import chart, work

# A peer that decodes at this share of the bandwidth cannot be beaten by much, only matched.
NEAR_THE_LIMIT = 0.9


def figure(samples: list[float], unit: str) -> str:
    """The median, with the lowest and highest sample."""
    digits = 1 if median(samples) < 100 else 0
    middle, low, high = (f"{pick(samples):,.{digits}f}" for pick in (median, min, max))
    return f"{middle} {unit}".strip() + (f" ({low}–{high})" if len(samples) > 1 else "")


def verdict(ratio: float, target: float | None, shown: str) -> str:
    if target is None:
        return ""
    return f"≥ {target:{shown}}: " + ("met" if ratio >= target else "**missed**")


def ceiling(limit: str, row: Any, column: Any, results: Any) -> list[float]:
    """The tokens a second that the limit would allow this engine."""
    cost = column["read_bytes"] if limit == "bandwidth" else results["prompt_flops_per_token"]
    return [sample / cost for sample in row["limits"][limit]["samples"]]


def comparisons(row: Any, results: Any) -> list[list[str]]:
    """One line for each rival and limit. Every ratio is above 1 where coild is the better."""
    lines = []
    for rival in row["rivals"]:
        ratio = median(row["coild"]["samples"]) / median(rival["samples"])
        if row["unit"] != "tokens/s":
            ratio = 1 / ratio
        against, target = rival["label"], rival["target"]
        if "bandwidth" in row["limits"]:
            share = median(rival["samples"]) / median(ceiling("bandwidth", row, rival, results))
            against += f", at {share:.0%} of the bandwidth"
            target = min(target, 1.0) if share >= NEAR_THE_LIMIT else target
        theirs = figure(rival["samples"], row["unit"])
        lines.append([against, theirs, f"{ratio:.2f}×", verdict(ratio, target, ".2f")])
    for name, limit in row["limits"].items():
        most = ceiling(name, row, row["coild"], results)
        share = median(row["coild"]["samples"]) / median(most)
        met = verdict(share, limit["target"], ".0%")
        lines.append([f"the {name}", figure(most, row["unit"]), f"{share:.0%}", met])
    return lines


def heading(results: Any) -> str:
    conditions = results["conditions"]
    bandwidth = figure([x / 1e9 for x in results["bandwidth"]], "GB/s")
    peak = figure([x / 1e9 for x in results["FMA peak"]], "GFLOP/s")
    return (
        f"Model: {work.MODELS[conditions['model']]}. CPU: {results['cpu']}, "
        f"{conditions['threads']} threads{', AVX2 code only' if conditions['avx2'] else ''}. "
        f"OpenCL device: {results['device']}.\n"
        f"Memory bandwidth: {bandwidth}. f32 FMA peak: {peak}.\n"
        f"Medians of {results['rounds']}, with the lowest and highest. {results['disturbance']}\n"
    )


def markdown_table(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join(
        f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *lines]
    )


def markdown(results: Any) -> str:
    lines = []
    for row in results["rows"]:
        first, *others = comparisons(row, results)
        lines.append([row["title"], figure(row["coild"]["samples"], row["unit"]), *first])
        lines += [["", "", *cells] for cells in others]
    header = ["work", "coild", "against", "which gives", "ratio", "target"]
    return f"{heading(results)}\n{markdown_table(header, lines)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="?", default=work.ROOT / "results.json")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    options = parser.parse_args()
    results = json.loads(options.results.read_text())
    print(markdown(results))
    if options.chart:
        options.chart.write_text(chart.svg(results["rows"]), encoding="utf-8")


if __name__ == "__main__":
    main()
