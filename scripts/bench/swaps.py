"""Loads and unloads models 200 times under traffic, and watches the replies and the memory.

Three models share room for two, and a client for each asks without a pause.
"""

import argparse
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from scripts.bench import work
from scripts.bench.daemon import Daemon

CHECKPOINTS = 4
MODELS = {
    "chat": {"model": work.MODELS["smollm2"], "weights": "q8"},
    "embedder": {"model": work.GGUF_MODELS[work.EMBEDDER]},
    "reranker": {"model": "cross-encoder/ms-marco-MiniLM-L6-v2"},
}
TEXT = "The keeper lit the lamp at dusk."
REQUESTS: dict[str, tuple[str, dict[str, Any], str]] = {
    "chat": ("generate", {"prompt": TEXT, "max_tokens": 8, "seed": 1, "logprobs": 0}, "logprobs"),
    "embedder": ("embed", {"prompt": TEXT}, "embedding"),
    "reranker": ("rerank", {"query": "Who lit the lamp?", "documents": [TEXT]}, "results"),
}


def ask(daemon: Daemon, model: str) -> Any:
    op, fields, result = REQUESTS[model]
    return daemon.request(op, model=model, **fields)[result]


def loads(daemon: Daemon) -> int:
    return sum(model["loads"] for model in daemon.request("status")["models"])


def run_traffic(daemon: Daemon, wanted: dict[str, Any], until_loads: int) -> int:
    """Returns the number of requests. Any that fails, or differs from its first reply, raises."""
    enough = threading.Event()

    def client(model: str) -> int:
        count = 0
        while not enough.is_set():
            if ask(daemon, model) != wanted[model]:
                raise RuntimeError(f"A reply of {model} changed.")
            count += 1
        return count

    with ThreadPoolExecutor(len(MODELS)) as pool:
        clients = [pool.submit(client, model) for model in MODELS]
        try:
            while loads(daemon) < until_loads and not any(each.done() for each in clients):
                time.sleep(0.1)
        finally:
            enough.set()
        return sum(each.result() for each in clients)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loads", type=int, default=200)
    total = parser.parse_args().loads
    with Daemon("chat", ["--models", json.dumps(MODELS), "--max-loaded-models", "2"]) as daemon:
        wanted = {model: ask(daemon, model) for model in MODELS}
        requests = 0
        for checkpoint in range(CHECKPOINTS + 1):
            requests += run_traffic(daemon, wanted, total * checkpoint // CHECKPOINTS)
            for model in MODELS:
                daemon.request("unload", model=model)
            print(
                f"{loads(daemon)} loads, {requests} requests; with every model unloaded, "
                f"{daemon.resident_bytes() / 1e6:.1f} MB and {daemon.open_files()} open files"
            )


if __name__ == "__main__":
    main()
