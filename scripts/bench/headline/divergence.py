"""The rows on quality: mean KL divergence from f32, for coild and llama.cpp on the same files.

llama-perplexity writes f32's distributions to a base file, and both engines are held against it
with the same formula. The file and llama.cpp's figures do not depend on coild, and are kept.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from scripts.bench import quality, setup, work
from scripts.bench.engine import LLAMA, expect
from scripts.bench.headline.results import Row
from scripts.bench.headline.run import Progress, Run

WINDOW = 512
SCORED_PER_WINDOW = WINDOW // 2 - 1


def base_file(model: str, text: Path, windows: int) -> Path:
    base = work.gguf(model, "f32").with_name(f"{text.name}-{text.stat().st_size}-{windows}.base")
    if base.exists():
        return base
    with tempfile.TemporaryDirectory(dir=work.ROOT) as scratch, setup.making(base) as partial:
        exact = work.gguf(model, "f32")
        if not exact.exists():
            # With bf16 weights, llama.cpp would round the activations to bf16 as well.
            exact = Path(scratch, exact.name)
            published = work.require(work.gguf(model, "BF16"))
            setup.run(work.llama_tool("llama-quantize"), published, exact, "F32")
        quality.llama_perplexity(
            *(exact, WINDOW, "--file", text, "--no-escape", "--chunks", str(windows)),
            *("--kl-divergence-base", partial, "-ctk", "f32", "-ctv", "f32", "-fa", "off"),
        )
    return base


def of_llama(base: Path, file: Path) -> float:
    kept = base.with_suffix(f".{file.stem}.log")
    if not kept.exists():
        flags = ("--kl-divergence-base", base, "--kl-divergence")
        kept.write_text(quality.llama_perplexity(file, WINDOW, *flags))
    return quality.number_after(r"Mean\s+KLD:", kept.read_text())


def of_coild(base: Path, file: Path, kv_type: str, scored: int) -> float:
    command = [quality.divergence_program(), "--base", base, file, kv_type]
    result = json.loads(subprocess.check_output(list(map(str, command))))
    expect("coild's scored tokens", result["tokens"], scored)
    return float(result["mean_kl"])


def divergence(run: Run) -> Progress:
    assert run.text
    model, scored = run.conditions.model, run.windows * SCORED_PER_WINDOW
    base = base_file(model, run.text, run.windows)
    note = f"{scored:,} tokens of {run.text.name}: the second halves of {run.windows} windows."
    rows = []
    for weights in run.formats:
        file = work.gguf(model, weights)
        theirs, ours = of_llama(base, file), of_coild(base, file, "f16", scored)
        rows.append(Row(f"Mean KL from f32, {weights}", "nats", [ours], {LLAMA: [theirs]}, 1.05))
        yield rows, note
    first = rows[0]
    ours = of_coild(base, work.gguf(model, run.formats[0]), "q8", scored)
    rivals = {"the f16 cache": first.coild}
    rows.append(Row(f"{first.title}, q8 cache", "nats", [ours], rivals, 0.002, by_difference=True))
    yield rows, note
