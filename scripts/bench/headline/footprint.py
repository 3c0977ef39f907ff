"""The rows on what it costs to have a model loaded: memory, and the time to start."""

import tempfile
from pathlib import Path

from scripts.bench import jobs, start, work
from scripts.bench.coild import Coild
from scripts.bench.engine import COILD, LLAMA, Spec, prompts
from scripts.bench.headline.results import Row
from scripts.bench.headline.run import Progress, Run


def memory(run: Run) -> Progress:
    rows = []
    for weights in run.formats:
        with Coild(Spec(COILD, weights), run.conditions) as coild:
            coild.generate_seconds(prompts(1, 64), 4)
            allowed = {"1.05 × the file + KV cache + 250 MB": [jobs.allowed_mb(coild)]}
            resident = [jobs.resident_mb(coild)]
        rows.append(Row(f"Resident memory, {weights}", "MB", resident, allowed, 1.0))
        yield rows, f"Measured once, after a request of {jobs.CONTEXT:,} tokens."


def second_start(run: Run) -> Progress:
    weights = run.formats[0]
    file = work.require(work.gguf(run.conditions.model, weights))
    flags = ["--threads", str(run.conditions.threads)]
    starts = {
        COILD: (start.coild_command(file, [*flags, *run.conditions.coild_flags]), start.ask_coild),
        LLAMA: (start.llama_command(file, flags), start.ask_llama),
    }
    times_ms: dict[str, list[float]] = {name: [] for name in starts}
    with tempfile.TemporaryDirectory(dir=work.ROOT) as scratch:
        caches = (Path(scratch, "cache"), Path(scratch, "driver"))
        first = {name: start.first_token_seconds(*starts[name], *caches) for name in starts}
        for number in range(run.rounds):
            for name in list(starts)[:: -1 if number % 2 else 1]:
                times_ms[name].append(1000 * start.first_token_seconds(*starts[name], *caches))
            title = f"Start to first token, the second time, {weights}"
            row = Row(title, "ms", times_ms[COILD], {f"{LLAMA}'s defaults": times_ms[LLAMA]}, 1.0)
            yield [row], f"coild's first start, with empty caches, took {first[COILD]:.1f} s."
