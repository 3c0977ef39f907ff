"""Merges results files into the headline table. A later file's group replaces an earlier one's."""

import argparse
from pathlib import Path
from statistics import median

from scripts.bench.headline import results
from scripts.bench.headline.results import Results, Row, Trial
from scripts.bench.report import NEAR_THE_LIMIT, figure, markdown_table

ORDER = [
    *("Q8_0", "Q4_0", "Q4_K_M", "IQ4_XS", "long", "clients", "large", "qwen3.5", "gemma3"),
    *("memory", "start", "quality", "sharing"),
]


def amount(samples: list[float], unit: str) -> str:
    """The table's heading says that a figure without a unit is in tokens a second."""
    if unit == "nats":
        return f"{median(samples):.5f}"
    return figure(samples, "" if unit == "tokens/s" else unit)


def judge(row: Row, rival: list[float]) -> tuple[str, str, bool]:
    """Returns how coild stands to its rival, the target, and whether coild reaches it."""
    ours, theirs = median(row.coild), median(rival)
    if row.by_difference:
        return f"{ours - theirs:+.5f}", f"≤ +{row.target}", ours - theirs <= row.target
    ratio = ours / theirs
    if row.unit != "tokens/s":
        return f"{ratio:.2f}×", f"≤ {row.target:g}×", ratio <= row.target
    if not row.ceiling:
        return f"{ratio:.2f}×", f"≥ {row.target:g}×", ratio >= row.target
    share = median(speed / most for speed, most in zip(row.coild, row.ceiling, strict=True))
    return (
        f"{ratio:.2f}×, at {share:.0%} of the bandwidth",
        f"≥ {row.target:g}×, or ahead at {NEAR_THE_LIMIT:.0%}",
        ratio >= row.target or (ratio > 1 and share >= NEAR_THE_LIMIT),
    )


def titled(title: str, group: Results) -> str:
    return f"{title}, AVX2 only" if group.avx2 else title


def line(row: Row, group: Results) -> list[str]:
    best, *others = sorted(
        row.rivals, key=lambda name: median(row.rivals[name]), reverse=row.unit == "tokens/s"
    )
    standing, target, met = judge(row, row.rivals[best])
    behind = [f"{name} {amount([median(row.rivals[name])], row.unit)}" for name in others]
    behind += [f"{trial.peer} †" for trial in row.trials if trial.peer not in row.rivals]
    return [
        titled(row.title, group),
        amount(row.coild, row.unit),
        f"{best}: {amount(row.rivals[best], row.unit)}",
        ", ".join(behind),
        standing,
        f"{target}: {'met' if met else '**missed**'}",
    ]


def winner(trial: Trial) -> str:
    failed = f" (**{trial.failures} of its settings failed**)" if trial.failures else ""
    return f"{trial.peer} `{trial.settings}` {figure([trial.figure], '')}{failed}"


def notes(group: Results) -> list[str]:
    rounds = len(group.rows[0].coild)
    counted = f"{rounds} rounds. " if rounds > 1 else ""
    lines = [f"- **{titled(group.group, group)}.** {counted}{group.note}"]
    for row in group.rows:
        if tried := "; ".join(map(winner, row.trials)):
            lines.append(f"  - {row.title}. Best in the trial: {tried}.")
    return lines


def markdown(files: list[Path]) -> str:
    loaded = {(each.avx2, ORDER.index(each.group)): each for each in map(results.load, files)}
    groups = [loaded[place] for place in sorted(loaded)]
    lines = [line(row, group) for group in groups for row in group.rows]
    legend = "Speeds are in tokens a second: medians, with the lowest and highest."
    if any("†" in cell for cells in lines for cell in cells):
        legend += " † marks a peer that was too far behind in the trial to take the rounds."
    parts = [
        " ".join([*dict.fromkeys(group.machine for group in groups), legend]),
        markdown_table(["work", "coild", "against", "other peers", "ratio", "target"], lines),
        "\n".join(note for group in groups for note in notes(group)),
    ]
    return "\n\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="by default, all in the work folder")
    files = parser.parse_args().files or sorted(results.FOLDER.glob("*.json"))
    if not files:
        parser.error(f"{results.FOLDER} has no results; scripts.bench.headline.table makes them")
    if missing := [file for file in files if not file.is_file()]:
        parser.error(f"{missing[0]} is not a file")
    print(markdown(files))


if __name__ == "__main__":
    main()
