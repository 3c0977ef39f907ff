"""What the harness asks of every engine, so that all are given the same work and timed alike."""

import json
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

from scripts.bench import work

COILD, LLAMA, CTRANSLATE, PROBE = "coild", "llama.cpp", "CTranslate2", "probe"
BASELINE = "baseline"  # Another build of coild.
OPENVINO = "OpenVINO"
LLAMA_BENCH = "llama-bench"  # That of llama.cpp or of a fork; Spec.program says which.

Prompt = list[int]


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    kv_width: int
    layer_weights: int  # Those that one token uses.
    vocabulary: int
    idle_layer_weights: int = 0  # Those of the experts that a token is not routed to.
    tied: bool = True  # Whether the embedding table is also the output matrix.

    def share_read(self) -> float:
        """The share of the weights that decoding one token reads."""
        read = self.layers * self.layer_weights + self.vocabulary * self.width
        return read / (read + self.layers * self.idle_layer_weights)


@dataclass(frozen=True)
class Conditions:
    """What is the same for every engine in a run."""

    model: str
    threads: int
    avx2: bool = False
    opencl_vendors: str | None = None
    coild_flags: tuple[str, ...] = ()
    baseline: str | None = None  # The binary of the BASELINE engine.

    def shape(self) -> Shape:
        config = json.loads(work.require(work.checkpoint(self.model) / "config.json").read_text())
        if self.model in work.GPT2_MODELS:
            width = config["n_embd"]
            return Shape(config["n_layer"], width, width, 12 * width**2, config["vocab_size"])
        width = config["hidden_size"]
        kv_width = width * config["num_key_value_heads"] // config["num_attention_heads"]
        experts, chosen = config.get("num_local_experts", 0), config.get("num_experts_per_tok", 1)
        feed_forward = 3 * width * config["intermediate_size"]
        return Shape(
            layers=config["num_hidden_layers"],
            width=width,
            kv_width=kv_width,
            layer_weights=width * (2 * width + 2 * kv_width + experts) + chosen * feed_forward,
            vocabulary=config["vocab_size"],
            idle_layer_weights=max(experts - chosen, 0) * feed_forward,
            tied=config.get("tie_word_embeddings", True),
        )


@dataclass(frozen=True)
class Spec:
    """One way to start an engine. Each setting is a flag, or a variable written as NAME=VALUE."""

    engine: str
    weights: str
    settings: str = ""
    program: str = ""  # The path of a llama-bench other than llama.cpp's.
    # These two hold coild to its own number of threads and to some of the cores.
    threads: int | None = None
    cores: tuple[int, ...] = ()

    def flags(self) -> list[str]:
        return [word for word in self.settings.split() if "=" not in word]

    def variables(self) -> dict[str, str]:
        return dict(word.split("=", 1) for word in self.settings.split() if "=" in word)


class Engine(Protocol):
    """Decoding is greedy, does not stop at end-of-text, and reuses nothing from earlier calls."""

    def weight_bytes(self) -> int: ...

    def generate_seconds(self, prompts: list[Prompt], tokens: int) -> float:
        """The time from sending all prompts at once to having the last new token of the last."""

    def decode_seconds(self, prompt: Prompt, tokens: int) -> float:
        """The time from the first new token to the last, which leaves out the prompt."""


class TimesPasses(Protocol):
    def pass_seconds(self, prompt: Prompt, tokens: int) -> tuple[float, float]:
        """The time to the first new token, and the time from there to the last."""


def prompts(count: int, length: int) -> list[Prompt]:
    """Seeded random ids that every model has; an engine's speed does not depend on the text."""
    generator = random.Random(length)
    return [[generator.randrange(49_000) for _ in range(length)] for _ in range(count)]


def time_clients(request: Callable[[Prompt], object], prompts: list[Prompt]) -> float:
    """Times one client for each prompt, all at once."""
    clients = ThreadPoolExecutor(len(prompts))
    try:
        start = time.perf_counter()
        list(clients.map(request, prompts))
        return time.perf_counter() - start
    finally:
        # After Ctrl-C, llama.cpp leaves its clients waiting until the harness goes on to kill it.
        clients.shutdown(wait=False)


def expect(what: str, actual: int, wanted: int) -> None:
    """An engine that did less than it was asked must not be credited with the whole work."""
    if actual != wanted:
        raise RuntimeError(f"{what}: {actual}, where the benchmark needs {wanted}.")
