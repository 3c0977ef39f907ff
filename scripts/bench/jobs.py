"""The pieces of work that are measured. Each takes a loaded engine and returns one figure."""

import itertools
import statistics
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from scripts.bench import work
from scripts.bench.coild import Coild
from scripts.bench.engine import Engine, expect, prompts

NEW_TOKENS = 128
PROMPT_TOKENS = 512
CONTEXT = 1024
FAR_POSITION = 4096
MEMORY_ALLOWANCE_BYTES = 250e6


def decode(engine: Engine) -> float:
    return NEW_TOKENS / engine.generate_seconds(prompts(1, 1), NEW_TOKENS)


def decode_top_p(coild: Coild) -> float:
    seconds = coild.generate_seconds(prompts(1, 1), NEW_TOKENS, temperature=1, top_p=0.95, seed=1)
    return NEW_TOKENS / seconds


def decode_late(engine: Engine) -> float:
    # The first new token comes with the prompt, before the clock starts.
    return (NEW_TOKENS - 1) / engine.decode_seconds(prompts(1, CONTEXT - NEW_TOKENS)[0], NEW_TOKENS)


def decode_far(engine: Engine) -> float:
    return (NEW_TOKENS - 1) / engine.decode_seconds(prompts(1, FAR_POSITION)[0], NEW_TOKENS)


def prompt(engine: Engine) -> float:
    return PROMPT_TOKENS / engine.generate_seconds(prompts(1, PROMPT_TOKENS), 1)


def one_client(engine: Engine) -> float:
    return NEW_TOKENS / engine.generate_seconds(prompts(1, 128), NEW_TOKENS)


def many_clients(engine: Engine) -> float:
    return 16 * NEW_TOKENS / engine.generate_seconds(prompts(16, 128), NEW_TOKENS)


def audited(job: Callable[[Engine], float]) -> Callable[[Coild], float]:
    def with_audit(coild: Coild) -> float:
        with tempfile.TemporaryDirectory() as folder:
            coild.request("audit", action="on", file=f"{folder}/log")
            figure = job(coild)
            reply = coild.request("audit", action="off")
        expect("the audit's dropped rows", reply["dropped_rows"], 0)
        return figure

    return with_audit


def first_token_cold_ms(coild: Coild) -> float:
    return 1000 * coild.generate_seconds(prompts(1, 768 + 16), 1)


def first_token_cached_ms(coild: Coild) -> float:
    """Two prompts share 768 tokens and end in 16 of their own; the second is timed."""
    prefix, salt = prompts(1, 768)[0], uuid.uuid4().hex
    first, second = (prefix + ending for ending in prompts(2, 16))
    list(coild.generate(first, 1, cache_salt=salt))
    start = time.perf_counter()
    (reply,) = coild.generate(second, 1, cache_salt=salt)
    seconds = time.perf_counter() - start
    expect("coild's cached tokens", reply["usage"]["cached_tokens"], len(prefix))
    return 1000 * seconds


def long_prompt_ms(coild: Coild) -> float:
    return 1000 * coild.generate_seconds(prompts(1, 1000), 1)


def stream_gap_ms(coild: Coild) -> float:
    """The p99 gap between the tokens of four streams while three long prompts come in turn."""
    streams = prompts(4, 16)
    all_running = threading.Barrier(len(streams) + 1, timeout=120)
    enough = threading.Event()

    def gaps(tokens: list[int]) -> list[float]:
        arrivals: list[float] = []
        for reply in coild.generate(tokens, CONTEXT - len(tokens), stream=True):
            if not arrivals:
                all_running.wait()
            arrivals += [time.perf_counter()] * len(reply["tokens"])
            if enough.is_set():
                return [after - before for before, after in itertools.pairwise(arrivals)]
        raise RuntimeError("A stream reached the end of the context before the prompts were done.")

    with ThreadPoolExecutor(len(streams)) as clients:
        results = clients.map(gaps, streams)
        try:
            all_running.wait()
            for _ in range(3):
                long_prompt_ms(coild)
        finally:
            enough.set()
        every_gap = list(itertools.chain.from_iterable(results))
    return 1000 * statistics.quantiles(every_gap, n=100, method="inclusive")[-1]


def resident_mb(coild: Coild) -> float:
    """A second daemon starts from the kernel cache that the first warmed, and fills a context."""
    with Coild(coild.spec, coild.conditions) as fresh:
        fresh.generate_seconds(prompts(1, CONTEXT - 16), 16)
        return fresh.resident_bytes() / 1e6


def allowed_mb(coild: Coild) -> float:
    """Only the part of the KV cache that resident_mb() fills is counted."""
    shape = coild.conditions.shape()
    value_bytes = {"f32": 4, "f16": 2, "q8": 1}[coild.request("status")["kv_type"]]
    kv_bytes = 2 * shape.layers * shape.kv_width * CONTEXT * value_bytes
    if coild.spec.weights in work.GGUF_TYPES:
        weight_bytes = float(coild.weight_bytes())
    else:
        weight_bytes = 1.05 * work.gguf(coild.conditions.model, coild.spec.weights).stat().st_size
    return (weight_bytes + kv_bytes + MEMORY_ALLOWANCE_BYTES) / 1e6
