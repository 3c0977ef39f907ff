"""A results file, which holds one group of rows as far as it has been measured."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path

from scripts.bench import work

FOLDER = work.ROOT / "headline"


@dataclass(frozen=True)
class Trial:
    """A peer's best settings for a row, and the tokens a second that they gave in the trial."""

    peer: str
    settings: str
    figure: float
    failures: int


@dataclass(frozen=True)
class Row:
    title: str
    unit: str
    coild: list[float]
    rivals: dict[str, list[float]]  # coild is held against the best of these.
    # The least ratio for tokens a second. For any other unit less is better, and it is the most.
    target: float
    by_difference: bool = False  # The target is for coild's figure less the rival's.
    # The tokens a second that the bandwidth allowed in each round.
    ceiling: list[float] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)


@dataclass(frozen=True)
class Results:
    group: str
    machine: str
    avx2: bool
    rows: list[Row]
    note: str

    def save(self, file: Path) -> None:
        partial = file.with_suffix(".partial")
        partial.write_text(json.dumps(dataclasses.asdict(self), indent=1) + "\n")
        partial.replace(file)


def load(file: Path) -> Results:
    fields = json.loads(file.read_text())
    for row in fields["rows"]:
        row["trials"] = [Trial(**trial) for trial in row["trials"]]
    return Results(**fields | {"rows": [Row(**row) for row in fields["rows"]]})
