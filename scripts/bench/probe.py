"""The machine's memory bandwidth and FMA peak, measured by probe.cpp."""

import subprocess
from pathlib import Path

from scripts.bench import work
from scripts.bench.engine import Conditions, Spec
from scripts.bench.process import Process


class Probe(Process):
    def __init__(self, _: Spec, conditions: Conditions) -> None:
        super().__init__()
        source = Path(__file__).with_suffix(".cpp")
        target = "x86-64-v3" if conditions.avx2 else "native"
        program = work.require(work.ROOT) / f"probe-{target}"
        if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
            flags = ["-std=c++20", "-O2", f"-march={target}", "-ffp-contract=fast", "-pthread"]
            subprocess.run(["g++", *flags, source, "-o", program], check=True)
        self.start([program, str(conditions.threads)], {}, piped=True)

    def bytes_per_second(self) -> float:
        return float(self.ask("bandwidth"))

    def flops(self) -> float:
        return float(self.ask("fma"))
