"""Measures HTTP's throughput as a share of the Unix socket's, on one daemon, in alternating turns.

Both clients stream, parse every reply and open a connection for each request, and they share the
cores with the daemon. Exits with status 1 if HTTP costs more than 3% in any row.
"""

import argparse
import json
import socket
import statistics
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from scripts.bench.daemon import Daemon
from scripts.bench.engine import Prompt, expect, prompts, time_clients
from scripts.bench.process import REPLY_TIMEOUT_S

MAX_COST = 0.03
PROMPT_TOKENS = 8
# Clients at once, and new tokens for each.
ROWS = ((1, 64), (16, 32))


def options(prompt: Prompt, tokens: int) -> dict[str, Any]:
    fixed = {"stream": True, "temperature": 0, "ignore_eos": True}
    return fixed | {"prompt": prompt, "max_tokens": tokens, "cache_salt": uuid.uuid4().hex}


def over_socket(daemon: Daemon, tokens: int, prompt: Prompt) -> None:
    *_, last = daemon.replies("generate", **options(prompt, tokens))
    expect("new tokens over the socket", last["usage"]["completion_tokens"], tokens)


def over_http(port: int, tokens: int, prompt: Prompt) -> None:
    body = json.dumps(options(prompt, tokens) | {"stream_options": {"include_usage": True}})
    head = "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    with socket.create_connection(("127.0.0.1", port), REPLY_TIMEOUT_S) as connection:
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        with connection.makefile("rb") as lines:
            # Each event is a chunk of its own, so the chunks' sizes are just more lines to skip.
            *_, last = (json.loads(line[6:]) for line in lines if line.startswith(b"data: {"))
    expect("new tokens over HTTP", last["usage"]["completion_tokens"], tokens)


def compare(
    clients: dict[str, Callable[[Prompt], None]], batch: list[Prompt], rounds: int
) -> dict[str, list[float]]:
    """Each client's seconds in each round, after one round to warm up."""
    seconds: dict[str, list[float]] = {name: [] for name in clients}
    for turn in range(rounds + 1):
        for name in sorted(clients, reverse=turn % 2 == 1):
            seconds[name].append(time_clients(clients[name], batch))
    return {name: times[1:] for name, times in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--weights", default="q4", help="the fastest leaves HTTP least to hide in")
    parser.add_argument("--rounds", type=int, default=40)
    arguments = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    costs = []
    flags = ["--weights", arguments.weights, "--http", f"127.0.0.1:{port}"]
    with Daemon(arguments.model, flags) as daemon:
        print("| clients | socket, tokens/s | HTTP, tokens/s | cost | quartiles of the rounds |")
        print("|---|---|---|---|---|")
        for count, tokens in ROWS:
            clients: dict[str, Callable[[Prompt], None]] = {
                "socket": partial(over_socket, daemon, tokens),
                "http": partial(over_http, port, tokens),
            }
            seconds = compare(clients, prompts(count, PROMPT_TOKENS), arguments.rounds)
            rates = [count * tokens / statistics.median(seconds[name]) for name in clients]
            low, cost, high = statistics.quantiles(
                1 - plain / http for plain, http in zip(*seconds.values(), strict=True)
            )
            print(
                f"| {count} | {rates[0]:.1f} | {rates[1]:.1f} | {cost:.1%} "
                f"| {low:.1%} to {high:.1%} |"
            )
            costs.append(cost)
    if max(costs) > MAX_COST:
        raise SystemExit(f"HTTP costs more than {MAX_COST:.0%}.")


if __name__ == "__main__":
    main()
