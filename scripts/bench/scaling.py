"""Gives a daemon with a tiny model each job at its usual size and at ten times that.

It prints how much the daemon's CPU time and its peak memory grow, and fails if either grows much
faster than the job.
"""

import argparse
import string
import tempfile
from pathlib import Path
from typing import Any

from scripts.bench import tiny
from scripts.bench.scaling_jobs import ENCODER, JOBS, Cost, Job

FACTOR = 10
# This leaves room for sorting, for containers that double and for the processor's caches.
MAX_RATIO = 15
# Less than this may come from memory that the allocator already had.
LEAST_BYTES = 1_000_000
ROUNDS = 3


def measure(models: dict[str, Any], job: Job, size: int) -> Cost:
    """Gives the least time of the rounds, and the growth of memory in the first. Each size has a
    new daemon, in which no earlier job has left free memory."""
    with tiny.TinyDaemon(models, ["--threads", "1"]) as daemon:
        idle_helper = job(daemon, 1, "w") or Cost()
        daemon.forget_peak()
        idle_bytes = daemon.peak_bytes() + idle_helper.peak_bytes
        costs = []
        for tag in string.ascii_lowercase[:ROUNDS]:
            before = daemon.exact_cpu_seconds()
            helper = job(daemon, size, tag) or Cost()
            seconds = daemon.exact_cpu_seconds() - before + helper.cpu_seconds
            costs.append(Cost(seconds, daemon.peak_bytes() + helper.peak_bytes - idle_bytes))
    return Cost(min(cost.cpu_seconds for cost in costs), max(costs[0].peak_bytes, 0))


def run_row(models: dict[str, Any], name: str) -> bool:
    """Returns whether the row is within the limit."""
    size, job = JOBS[name]
    usual, large = measure(models, job, size), measure(models, job, size * FACTOR)
    time_ratio = large.cpu_seconds / usual.cpu_seconds
    memory_ratio = max(large.peak_bytes, LEAST_BYTES) / max(usual.peak_bytes, LEAST_BYTES)
    print(
        f"| {name} | {size:,} | {usual.cpu_seconds * 1e3:.1f} | {large.cpu_seconds * 1e3:.1f} "
        f"| {time_ratio:.1f} | {usual.peak_bytes / 1e6:.1f} | {large.peak_bytes / 1e6:.1f} "
        f"| {memory_ratio:.1f} |",
        flush=True,
    )
    return max(time_ratio, memory_ratio) <= MAX_RATIO


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"by default all of: {', '.join(JOBS)}")
    rows = parser.parse_args().rows or list(JOBS)
    if unknown := [row for row in rows if row not in JOBS]:
        parser.error(f"There is no row {unknown[0]}. The rows are: {', '.join(JOBS)}.")

    print(f"| job | usual size | CPU ms | at {FACTOR}× | ratio | MB | at {FACTOR}× | ratio |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="coild-scaling-") as folder:
        models = {
            "chat": tiny.chat_model(Path(folder, "chat")),
            ENCODER: tiny.encoder(Path(folder, ENCODER)),
        }
        superlinear = [row for row in rows if not run_row(models, row)]
    if superlinear:
        raise SystemExit(f"These grow more than {MAX_RATIO} times: {', '.join(superlinear)}.")


if __name__ == "__main__":
    main()
