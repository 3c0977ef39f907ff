"""What the command line asks of every group of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scripts.bench import cpu
from scripts.bench.engine import Conditions
from scripts.bench.headline.results import Row

# After each round, a group yields its rows so far and a note on how they were measured.
Progress = Iterator[tuple[list[Row], str]]


@dataclass(frozen=True)
class Run:
    conditions: Conditions
    formats: list[str]  # The rows that have only one format take the first.
    rounds: int
    llama_benches: dict[str, str]
    within: float
    text: Path | None
    windows: int

    def has_vnni(self) -> bool:
        return not self.conditions.avx2 and cpu.has("avx512_vnni")
