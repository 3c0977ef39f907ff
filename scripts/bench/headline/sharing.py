"""The rows on a shared machine: too many threads for the cores, and a busy neighbour."""

import os
import sys

from scripts.bench.coild import Coild
from scripts.bench.engine import COILD, Spec
from scripts.bench.headline.jobs import DECODE, Stream
from scripts.bench.headline.results import Row
from scripts.bench.headline.run import Progress, Run
from scripts.bench.process import Process, pinned
from scripts.bench.turns import Engines, Turn

WORK = Stream(0, 32)
SPIN = "print(input(), flush=True)\nwhile True: pass"


def beside_busy_process(coild: Coild) -> dict[str, float]:
    """The neighbour may use the same cores as coild."""
    neighbour = Process()
    with pinned(coild.spec.cores):
        neighbour.start([sys.executable, "-c", SPIN], {}, piped=True)
    with neighbour:
        neighbour.ask("start")
        return WORK(coild)


def sharing(run: Run) -> Progress:
    weights, cores = run.formats[0], tuple(sorted(os.sched_getaffinity(0)))
    if len(cores) < 2:
        raise RuntimeError("The rows on a shared machine need two cores.")
    pairs = {
        "4 threads on one core": [
            Turn(Spec(COILD, weights, threads=threads, cores=cores[:1]), WORK) for threads in (4, 1)
        ],
        "2 threads beside a busy process": [
            Turn(Spec(COILD, weights, threads=threads, cores=cores[:2]), beside_busy_process)
            for threads in (2, 1)
        ],
    }
    with Engines(run.conditions) as engines:
        for samples in engines.rounds(
            (turn for pair in pairs.values() for turn in pair), run.rounds
        ):
            speeds = {turn: [sample[DECODE] for sample in taken] for turn, taken in samples.items()}
            rows = [
                Row(
                    f"Decoding, {title}, {weights}",
                    "tokens/s",
                    speeds[many],
                    {"1 thread": speeds[one]},
                    0.9,
                )
                for title, (many, one) in pairs.items()
            ]
            yield rows, "The busy process and coild share two cores."
