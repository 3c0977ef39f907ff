"""Times a daemon from the start of its process to its first token.

Every start of coild has an empty cache folder and an empty driver cache, except in the row that
says otherwise. The files are in the page cache.
"""

import argparse
import http.client
import json
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from scripts.bench import work
from scripts.bench.daemon import binary
from scripts.bench.engine import expect
from scripts.bench.process import Process

PROMPT = "The quick brown fox jumps over the"
POLL_S = 0.001

Command = list[str | Path]


def ask_coild(connection: socket.socket) -> None:
    request = {"op": "generate", "prompt": PROMPT, "max_tokens": 1, "temperature": 0}
    connection.sendall(json.dumps(request).encode() + b"\n")
    with connection.makefile("rb") as lines:
        expect("coild's new tokens", len(json.loads(lines.readline())["tokens"]), 1)


def ask_llama(connection: socket.socket) -> None:
    link = http.client.HTTPConnection("localhost")
    link.sock = connection
    request = {"prompt": PROMPT, "n_predict": 1, "samplers": ["top_k"], "top_k": 1}
    link.request("POST", "/completion", json.dumps(request))
    response = link.getresponse()
    if response.status == 503:
        raise OSError("It listens while it is still loading.")
    expect("llama.cpp's new tokens", json.load(response)["timings"]["predicted_n"], 1)


def first_token_seconds(
    command: Callable[[str], Command],
    ask: Callable[[socket.socket], None],
    cache: Path | None = None,
    driver_cache: Path | None = None,
) -> float:
    process = Process()
    folder = Path(process.socket_path).parent

    def answers() -> None:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(process.socket_path)
            ask(connection)

    variables = {
        "COILD_CACHE_FOLDER": str(cache or folder / "cache"),
        "POCL_CACHE_DIR": str(driver_cache or folder / "driver"),
    }
    start = time.perf_counter()
    process.start(command(process.socket_path), variables)
    process.wait_until(answers, POLL_S)
    with process:
        return time.perf_counter() - start


def coild_command(model: Path, flags: Sequence[str]) -> Callable[[str], Command]:
    return lambda path: [binary(), "serve", "--model", model, "--listen", f"unix:{path}", *flags]


def llama_command(model: Path, flags: Sequence[str]) -> Callable[[str], Command]:
    server = work.require(work.llama_tool("llama-server"))
    return lambda path: [server, "--model", model, "--host", path, "--offline", *flags]


def measure(options: argparse.Namespace, scratch: Path) -> dict[str, list[float]]:
    checkpoint = work.require(work.checkpoint(options.model))
    flags = ["--weights", options.weights, "--threads", str(options.threads)]
    pack, warm = scratch / "model.pack", scratch / "cache"
    subprocess.run(
        [binary(), "pack", "--model", checkpoint, "--output", pack, "--cache-folder", warm, *flags],
        check=True,
    )

    def coild(model: Path, cache: Path | None = None) -> Callable[[], float]:
        return lambda: first_token_seconds(coild_command(model, flags), ask_coild, cache)

    def llama(*own_flags: str) -> Callable[[], float]:
        file = work.require(work.gguf(options.model, options.weights))
        command = llama_command(file, ["--threads", str(options.threads), *own_flags])
        return lambda: first_token_seconds(command, ask_llama)

    starts = {
        "coild, pack": coild(pack),
        "coild, safetensors": coild(checkpoint),
        # Without a cache folder, coild saves the time of asking the driver for its binaries.
        "coild, safetensors, no cache kept": coild(checkpoint, Path(os.devnull)),
        "coild, safetensors, kernels cached": coild(checkpoint, warm),
        "llama.cpp, GGUF": llama(),
        "llama.cpp, GGUF, set to start fast": llama(
            *("--no-warmup", "--no-webui", "--fit", "off", "--parallel", "1", "--cache-ram", "0")
        ),
    }
    seconds: dict[str, list[float]] = {name: [] for name in starts}
    for number in range(options.rounds):
        for name in list(starts)[:: -1 if number % 2 else 1]:
            seconds[name].append(starts[name]())
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=work.MODELS, default="gpt2")
    parser.add_argument("--weights", choices=work.GGUF_TYPES, default="q8")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=work.require(work.ROOT)) as scratch:
        seconds = measure(options, Path(scratch))
    from_pack = statistics.median(seconds["coild, pack"])
    print("| start | median ms | range | times the pack's |\n|---|---|---|---|")
    for name, times in seconds.items():
        median, spread = statistics.median(times), f"{min(times) * 1e3:.0f}–{max(times) * 1e3:.0f}"
        print(f"| {name} | {median * 1e3:,.0f} | {spread} | {median / from_pack:.2f} |")


if __name__ == "__main__":
    main()
