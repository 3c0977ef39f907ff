"""Each engine as a function from texts to the seconds that it took, and the vectors."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from scripts.bench import work
from scripts.bench.daemon import Daemon
from scripts.bench.engine import COILD, LLAMA, Conditions, Spec
from scripts.bench.llama import Llama
from scripts.bench.process import Process

Vectors = list[list[float]]
Embed = Callable[[list[str]], tuple[float, Vectors]]
Candidate = tuple[str, str, Embed]  # The engine, its settings, and the function.

BATCH_SIZES = (1, 8, 32)
REQUEST_TEXTS = 250


def over_requests(ask: Callable[[list[str]], Vectors]) -> Embed:
    def embed(texts: list[str]) -> tuple[float, Vectors]:
        start = time.perf_counter()
        vectors = [
            vector
            for first in range(0, len(texts), REQUEST_TEXTS)
            for vector in ask(texts[first : first + REQUEST_TEXTS])
        ]
        return time.perf_counter() - start, vectors

    return embed


def coild(stack: ExitStack, weights: str, threads: int) -> Candidate:
    flags = ["--weights", weights, "--threads", str(threads)]
    daemon = stack.enter_context(Daemon(work.GGUF_MODELS[work.EMBEDDER], flags))

    def ask(texts: list[str]) -> Vectors:
        return [reply["embedding"] for reply in daemon.replies("embed", prompts=texts)]

    return COILD, "", over_requests(ask)


def llama(stack: ExitStack, weights: str, threads: int, settings: str) -> Candidate:
    spec = Spec(LLAMA, weights, f"--embeddings --kv-unified {settings}")
    server = stack.enter_context(Llama(spec, Conditions(work.EMBEDDER, threads)))
    return LLAMA, settings, over_requests(server.embed)


def library(stack: ExitStack, name: str, file: str, threads: int) -> Iterator[Candidate]:
    worker = Process()
    command = [str(work.require(work.PYTHON)), "-m", "scripts.bench.embedding.worker"]
    worker.start([*command, name, file, str(threads)], {}, piped=True)
    stack.enter_context(worker)

    def with_batches_of(size: int) -> Embed:
        return lambda texts: tuple(json.loads(worker.ask(json.dumps([texts, size]))))

    for size in BATCH_SIZES:
        yield name, f"{file}, batches of {size}", with_batches_of(size)


def candidates(stack: ExitStack, weights: str, threads: int) -> Iterator[Candidate]:
    """coild comes first, and then each peer with each of its settings."""
    yield coild(stack, weights, threads)
    for form in ("plain", "fused"):
        yield from library(stack, "onnxruntime", f"{weights}-{form}", threads)
    yield from library(
        stack, "sentence-transformers", "f32" if weights == "f32" else "int8", threads
    )
    for attention in ("on", "off"):
        for slots in (1, 8):
            yield llama(stack, weights, threads, f"-fa {attention} --parallel {slots}")
