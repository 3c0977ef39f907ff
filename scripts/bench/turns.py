"""Runs turns in alternation on engines that stay loaded, so that drift hits all of them alike."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scripts.bench.coild import Coild
from scripts.bench.ctranslate import CTranslate
from scripts.bench.engine import (
    BASELINE,
    COILD,
    CTRANSLATE,
    LLAMA,
    LLAMA_BENCH,
    OPENVINO,
    PROBE,
    Conditions,
    Spec,
    prompts,
)
from scripts.bench.llama import Llama
from scripts.bench.llama_bench import LlamaBench
from scripts.bench.openvino import OpenVino
from scripts.bench.probe import Probe
from scripts.bench.process import Process

ENGINES: dict[str, Callable[[Spec, Conditions], Any]] = {
    COILD: Coild,
    BASELINE: Coild,
    LLAMA: Llama,
    LLAMA_BENCH: LlamaBench,
    CTRANSLATE: CTranslate,
    OPENVINO: OpenVino,
    PROBE: Probe,
}
# These hold no model between turns.
NOT_WARMED = (PROBE, LLAMA_BENCH)


@dataclass(frozen=True)
class Turn:
    spec: Spec
    job: Callable[[Any], Any]  # Returns one figure, or several by name.
    # Equal turns are taken only once a round. This keeps apart those that should be repeated.
    occasion: str = ""

    def __str__(self) -> str:
        job, spec = getattr(self.job, "__name__", self.job), self.spec
        threads = f" --threads {spec.threads}" if spec.threads else ""
        return f"{job}: {spec.program or spec.engine} {spec.weights} {spec.settings}{threads}"


LIMITS = {"bandwidth": Probe.bytes_per_second, "FMA peak": Probe.flops}


def probe(limit: str, occasion: str = "") -> Turn:
    return Turn(Spec(PROBE, ""), LIMITS[limit], occasion)


def clocks(engine: Process) -> dict[str, float]:
    """The seconds that have passed, that were used by neither the engine nor this process, and that
    the hypervisor withheld."""
    ticks = Path("/proc/stat").read_text().split()[1:9]
    user, nice, system, _idle, _iowait, irq, softirq, steal = (
        int(count) / os.sysconf("SC_CLK_TCK") for count in ticks
    )
    others = user + nice + system + irq + softirq - engine.cpu_seconds() - time.process_time()
    return {"wall": time.perf_counter(), "others": others, "steal": steal}


def shown(sample: float | dict[str, float]) -> str:
    figures = sample.values() if isinstance(sample, dict) else [sample]
    return "".join(f"{figure:10.4g}" for figure in figures)


class Engines(ExitStack):
    """Starts each engine when it is first needed and stops them all at the end."""

    def __init__(self, conditions: Conditions) -> None:
        super().__init__()
        self._conditions = conditions
        self._loaded: dict[Spec, Any] = {}
        self._seconds: defaultdict[str, float] = defaultdict(float)

    def __getitem__(self, spec: Spec) -> Any:
        if spec not in self._loaded:
            engine: Any = self.enter_context(ENGINES[spec.engine](spec, self._conditions))
            if spec.engine not in NOT_WARMED:
                engine.generate_seconds(prompts(1, 64), 4)
            self._loaded[spec] = engine
        return self._loaded[spec]

    def take(self, turn: Turn) -> Any:
        engine = self[turn.spec]
        if turn.spec.engine not in NOT_WARMED:
            # This wakes its threads and lets those of the engine before it go to sleep.
            engine.generate_seconds(prompts(1, 1), 3)
        before = clocks(engine)
        figure = turn.job(engine)
        for name, seconds in clocks(engine).items():
            self._seconds[name] += seconds - before[name]
        return figure

    def rounds(self, turns: Iterable[Turn], rounds: int) -> Iterator[dict[Turn, list[Any]]]:
        """Takes each distinct turn once a round, every second round in reverse order. After each
        round it yields the samples so far."""
        samples: dict[Turn, list[Any]] = {turn: [] for turn in turns}
        for turn in samples:
            self[turn.spec]
        for number in range(rounds):
            for turn in reversed(samples) if number % 2 else samples:
                samples[turn].append(self.take(turn))
                print(f"{number + 1}/{rounds} {shown(samples[turn][-1])}  {turn}", file=sys.stderr)
            yield samples

    def alternate(self, turns: Iterable[Turn], rounds: int) -> dict[Turn, list[float]]:
        *_, samples = self.rounds(turns, rounds)
        return samples

    def disturbance(self) -> str:
        """Says how quiet the machine was during the turns. An idle engine that spun shows here."""
        others, steal = (self._seconds[x] / self._seconds["wall"] for x in ("others", "steal"))
        return (
            f"Idle engines and other processes used {max(others, 0):.0%} of one core, "
            f"and the hypervisor withheld {steal:.0%} of one."
        )
