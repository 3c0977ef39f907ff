"""Finds each peer's best settings in short trials, whose figures are kept in the work folder."""

import json
import sys
import time
from dataclasses import dataclass

from scripts.bench import cpu, work
from scripts.bench.engine import OPENVINO, Conditions, Spec
from scripts.bench.headline.jobs import Job
from scripts.bench.headline.peers import Candidates
from scripts.bench.turns import Engines, Turn, shown

FILE = work.ROOT / "trials.json"
NOISY_S = 10  # A shorter trial is taken twice, and the better figure counts.


@dataclass(frozen=True)
class Choice:
    spec: Spec
    figure: float
    failures: int  # How many of the peer's settings did not run.


Choices = dict[str, dict[str, Choice]]  # By part of the job, and then by peer.


def figures(turn: Turn, conditions: Conditions) -> dict[str, float]:
    """A setting that the peer cannot run has no figures, and is tried again the next time."""
    kept: dict[str, dict[str, float]] = json.loads(FILE.read_text()) if FILE.exists() else {}
    code = "AVX2" if conditions.avx2 else "native"
    key = f"{cpu.name()}, {conditions.threads} threads, {code}, {conditions.model}, {turn}"
    if key not in kept:
        try:
            with Engines(conditions) as engines:
                began = time.perf_counter()
                first = second = engines.take(turn)
                # OpenVINO spends part of its first turn on compiling kernels.
                if time.perf_counter() - began < NOISY_S or turn.spec.engine == OPENVINO:
                    second = engines.take(turn)
                kept[key] = {part: max(first[part], second[part]) for part in first}
        except RuntimeError as error:
            print(f"This trial failed: {turn}\n{error}", file=sys.stderr)
            return {}
        print(f"trial {shown(kept[key])}  {turn}", file=sys.stderr)
        FILE.write_text(json.dumps(kept, indent=1) + "\n")
    return kept[key]


def choose(peers: Candidates, job: Job, conditions: Conditions) -> Choices:
    """Returns each peer's best settings for each part of the job."""
    best: Choices = {}
    for peer, specs in peers.items():
        tried = {spec: figures(Turn(spec, job), conditions) for spec in specs}
        failures = sum(not parts for parts in tried.values())
        if failures == len(tried):
            raise RuntimeError(f"{peer} failed with every setting.")
        for spec, parts in tried.items():
            for part, figure in parts.items():
                choices = best.setdefault(part, {})
                if peer not in choices or figure > choices[peer].figure:
                    choices[peer] = Choice(spec, figure, failures)
    return best
