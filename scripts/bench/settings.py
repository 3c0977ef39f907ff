"""Each peer's best settings for each job, as found with trial.py. README.md says what was tried."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from scripts.bench import jobs
from scripts.bench.engine import LLAMA, Spec

# Puts the peers' weights on huge pages, where coild puts its own.
HUGE_PAGES = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"

# llama.cpp's lookup decoding.
LLAMA_LOOKUP = "--spec-type ngram-simple --spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m 7"


def llama_settings(job: Callable[[Any], float]) -> str:
    # Its flash attention is the faster for prompts and the slower for decoding with a long history.
    if job is jobs.many_clients:
        return "--parallel 16 --ctx-size 8192 --no-kv-unified --flash-attn off --backend-sampling"
    return (
        f"--parallel 1 --flash-attn {'off' if job in (jobs.decode_late, jobs.decode_far) else 'on'}"
    )


def ctranslate2_settings() -> str:
    # It picks its matrix library well by itself, but uses its own AVX-512 code only when told to.
    return "CT2_FORCE_CPU_ISA=AVX512" if "avx512bw" in Path("/proc/cpuinfo").read_text() else ""


def best(engine: str, weights: str, job: Callable[[Any], float]) -> Spec:
    own = f"--load-mode none {llama_settings(job)}" if engine == LLAMA else ctranslate2_settings()
    return Spec(engine, weights, f"{HUGE_PAGES} {own}")
