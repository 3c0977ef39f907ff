"""Runs turns in alternation on engines that stay loaded, so that drift hits all of them alike."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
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
    PROBE,
    Conditions,
    Spec,
    prompts,
)
from scripts.bench.llama import Llama
from scripts.bench.probe import Probe
from scripts.bench.process import Process

ENGINES = {COILD: Coild, BASELINE: Coild, LLAMA: Llama, CTRANSLATE: CTranslate, PROBE: Probe}


@dataclass(frozen=True)
class Turn:
    spec: Spec
    job: Callable[[Any], float]
    # Equal turns are taken only once a round. This keeps apart those that should be repeated.
    occasion: str = ""

    def __str__(self) -> str:
        return f"{self.job.__name__}: {self.spec.engine} {self.spec.weights} {self.spec.settings}"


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
            if spec.engine != PROBE:
                engine.generate_seconds(prompts(1, 64), 4)
            self._loaded[spec] = engine
        return self._loaded[spec]

    def _take(self, turn: Turn) -> float:
        engine = self[turn.spec]
        if turn.spec.engine != PROBE:
            # This wakes its threads and lets those of the engine before it go to sleep.
            engine.generate_seconds(prompts(1, 1), 3)
        before = clocks(engine)
        figure = turn.job(engine)
        for name, seconds in clocks(engine).items():
            self._seconds[name] += seconds - before[name]
        return figure

    def alternate(self, turns: Iterable[Turn], rounds: int) -> dict[Turn, list[float]]:
        """Takes each distinct turn once a round, every second round in reverse order."""
        samples: dict[Turn, list[float]] = {turn: [] for turn in turns}
        for turn in samples:
            self[turn.spec]
        for number in range(rounds):
            for turn in reversed(samples) if number % 2 else samples:
                samples[turn].append(self._take(turn))
                print(f"{number + 1}/{rounds} {samples[turn][-1]:10.4g}  {turn}", file=sys.stderr)
        return samples

    def disturbance(self) -> str:
        """Says how quiet the machine was during the turns. An idle engine that spun shows here."""
        others, steal = (self._seconds[x] / self._seconds["wall"] for x in ("others", "steal"))
        return (
            f"Idle engines and other processes used {max(others, 0):.0%} of one core, "
            f"and the hypervisor withheld {steal:.0%} of one."
        )
