"""Measures the hit rate and the first token of chats, routed by prefix and by round robin.

The replicas have one thread each, on cores of their own if there are enough. Both policies get the
same chats from the same replicas, with a new router and a new cache salt for each pass.
"""

import argparse
import json
import os
import random
import shutil
import time
import urllib.request
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import mean, median, quantiles
from typing import Any

from scripts.bench import work
from scripts.bench.daemon import Daemon
from scripts.bench.process import REPLY_TIMEOUT_S, REPOSITORY, Process, free_ports, pinned
from scripts.bench.report import figure

POLICIES = {"cache_aware": "by prefix", "round_robin": "round robin"}
MODEL_NAME = "chat"
REPLY_TOKENS = 16
WORDS = "the a keeper ship lamp storm rock night saw lit lost found near under old bright and but"
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Turn:
    reply: str
    prompt_tokens: int
    cached_tokens: int
    first_token_ms: float


class Router(Process):
    def __init__(self, policy: str, replica_urls: Sequence[str]) -> None:
        path = f"{REPOSITORY}/build/venv/bin:{os.environ['PATH']}"
        if not shutil.which("smg", path=path):
            raise SystemExit("smg is missing. scripts/test installs it.")
        super().__init__()
        port, metrics_port = free_ports(2)
        self.url = f"http://127.0.0.1:{port}"
        flags = [f"--policy={policy}", f"--port={port}", f"--prometheus-port={metrics_port}"]
        flags += ["--shutdown-grace-period-secs=0", "--worker-urls", *replica_urls]
        self.start([REPOSITORY / "config/fleet/router", *flags], {"PATH": path})
        self.wait_until(lambda: self.require_healthy(len(replica_urls)))

    def require_healthy(self, replicas: int) -> None:
        with OPENER.open(f"{self.url}/readiness", timeout=REPLY_TIMEOUT_S) as response:
            if json.load(response)["healthy_workers"] < replicas:
                raise ConnectionError("The router has not found every replica.")

    def turn(self, messages: list[dict[str, str]], salt: str) -> Turn:
        body: dict[str, Any] = {"model": MODEL_NAME, "messages": messages, "cache_salt": salt}
        body |= {"max_tokens": REPLY_TOKENS, "ignore_eos": True, "temperature": 0}
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        request = urllib.request.Request(
            f"{self.url}/v1/chat/completions",
            json.dumps(body).encode(),
            {"Content-Type": "application/json"},
        )
        pieces, arrivals = [], []
        usage: dict[str, Any] = {}
        start = time.perf_counter()
        with OPENER.open(request, timeout=REPLY_TIMEOUT_S) as response:
            for event in (json.loads(line[6:]) for line in response if line.startswith(b"data: {")):
                if "error" in event:
                    raise self.failure(f"broke off a stream: {event['error']}")
                usage = event.get("usage") or usage
                # The first event may name the role before any token exists.
                for choice in event["choices"]:
                    if choice["delta"].get("content") or choice["finish_reason"]:
                        arrivals.append(time.perf_counter() - start)
                        pieces.append(choice["delta"].get("content") or "")
        cached = usage["prompt_tokens_details"]["cached_tokens"]
        return Turn("".join(pieces), usage["prompt_tokens"], cached, 1000 * arrivals[0])


def text(seed: str, words: int) -> str:
    return " ".join(random.Random(seed).choices(WORDS.split(), k=words))


def run_chats(router: Router, salt: str, seed: int, options: argparse.Namespace) -> list[Turn]:
    """All chats share a system prompt. A client sends its next turn as soon as it has a reply."""

    def chat(number: int) -> list[Turn]:
        messages, turns = [{"role": "system", "content": text("system", options.system_words)}], []
        for turn in range(options.turns):
            question = text(f"{seed} {number} {turn}", options.words)
            messages.append({"role": "user", "content": question})
            turns.append(router.turn(messages, salt))
            messages.append({"role": "assistant", "content": turns[-1].reply})
        return turns

    with ThreadPoolExecutor(options.clients) as clients:
        return [turn for turns in clients.map(chat, range(options.chats)) for turn in turns]


def prompt_tokens(replicas: Sequence[Daemon]) -> list[int]:
    return [replica.request("status")["totals"]["prompt_tokens"] for replica in replicas]


def run_pass(
    policy: str, seed: int, replicas: dict[str, Daemon], options: argparse.Namespace
) -> tuple[list[str], dict[tuple[str, str], float]]:
    """Returns the replies, and the figures by their titles and units."""
    daemons = list(replicas.values())
    with Router(policy, list(replicas)) as router:
        before, start = prompt_tokens(daemons), time.perf_counter()
        turns = run_chats(router, f"{policy} {seed}", seed, options)
        seconds = time.perf_counter() - start
    shares = [now - then for now, then in zip(prompt_tokens(daemons), before, strict=True)]
    waits = [turn.first_token_ms for turn in turns]
    hit_rate = sum(turn.cached_tokens for turn in turns) / sum(turn.prompt_tokens for turn in turns)
    return [turn.reply for turn in turns], {
        ("Prompt tokens from the cache", "%"): 100 * hit_rate,
        ("First token, median", "ms"): median(waits),
        ("First token, mean", "ms"): mean(waits),
        ("First token, 90th percentile", "ms"): quantiles(waits, n=10)[-1],
        ("All chats", "s"): seconds,
        ("The busiest replica's share of prompt tokens", "%"): 100 * max(shares) / sum(shares),
    }


def start_replicas(stack: ExitStack, options: argparse.Namespace) -> dict[str, Daemon]:
    """Returns the daemons by their URLs, with their kernels compiled."""
    cores, replicas = sorted(os.sched_getaffinity(0)), {}
    flags = ["--served-name", MODEL_NAME, "--weights", options.weights, "--threads", "1"]
    for index in range(options.replicas):
        address = f"127.0.0.1:{free_ports(1)[0]}"
        with pinned([cores[index % len(cores)]]):
            daemon = stack.enter_context(Daemon(options.model, [*flags, "--http", address]))
        daemon.request("generate", prompt=text("warm", options.words), max_tokens=REPLY_TOKENS)
        replicas[f"http://{address}"] = daemon
    return replicas


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=work.MODELS["smollm2"])
    parser.add_argument("--weights", default="q8")
    parser.add_argument("--replicas", type=int, default=2)
    parser.add_argument("--clients", type=int, default=4, help="chats that run at once")
    parser.add_argument("--chats", type=int, default=8)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--words", type=int, default=100, help="in each of a user's messages")
    parser.add_argument("--system-words", type=int, default=30)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=170, help="drop rounds to end in time")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    deadline = time.monotonic() + options.seconds
    samples: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        replicas = start_replicas(stack, options)
        for seed in range(options.rounds):
            start, replies = time.monotonic(), []
            for policy in reversed(POLICIES) if seed % 2 else POLICIES:
                texts, figures = run_pass(policy, seed, replicas, options)
                replies.append(texts)
                for row, value in figures.items():
                    samples[row][policy].append(value)
            if replies[0] != replies[1]:
                raise RuntimeError("The policy changed a reply.")
            if time.monotonic() + (time.monotonic() - start) > deadline:
                break
    print(
        f"{options.replicas} replicas, {options.chats} chats of {options.turns} turns, "
        f"{options.clients} at once. Medians and ranges over {seed + 1} rounds.\n"
    )
    print(f"| | {' | '.join(POLICIES.values())} |\n|---|---|---|")
    for (title, unit), values in samples.items():
        print(f"| {title} | {' | '.join(figure(values[policy], unit) for policy in POLICIES)} |")


if __name__ == "__main__":
    main()
