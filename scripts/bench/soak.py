"""Soaks a private daemon in mixed requests, cancels and disconnects from many connections at once.

It fails unless every request whose client stays gets exactly one final reply, of the right kind,
and unless memory and file descriptors are flat after the warm-up.
"""

import argparse
import asyncio
import itertools
import json
import random
import resource
import socket
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from scripts.bench.daemon import Daemon

PHASES = 5
WARM_UP_PHASES = 2
ALLOWED_GROWTH_BYTES = 16e6
PHASE_TIMEOUT_S = 1800
SETTLE_TIMEOUT_S = 30
LARGEST_BURST = 4


class SoakError(Exception):
    pass


def mixed_request(rng: random.Random, earlier: int) -> dict[str, Any]:
    """Ids on a connection count up, so `earlier` may name a request that is still running."""
    prompt = [rng.randrange(1000) for _ in range(rng.randint(1, 8))]
    if rng.random() < 0.2:
        prompt = [rng.randrange(4)] * 64 + prompt  # A prefix for the cache to share.
    generate = {
        "op": "generate",
        "prompt": prompt,
        "max_tokens": rng.randint(1, 8),
        "stream": rng.random() < 0.5,
        "temperature": rng.choice([0, 1]),
        "seed": rng.randrange(1 << 30),
    }
    shares: list[tuple[int, dict[str, Any]]] = [
        (35, generate),
        (5, generate | {"n": 2, "top_p": 0.9, "logprobs": 3}),
        (5, generate | {"stop": [" the"], "repetition_penalty": 1.2}),
        (5, {"op": "score", "prompt": prompt[-4:]}),
        (15, {"op": "cancel", "target": earlier}),
        (15, {"op": "tokenize", "text": "Soak café 🐈 " * rng.randint(1, 20)}),
        (10, {"op": "detokenize", "tokens": prompt}),
        (5, {"op": "status"}),
        (5, generate | {"prompt": [-1]}),
    ]
    return rng.choices([request for _, request in shares], [share for share, _ in shares])[0]


def outcome(request: dict[str, Any], reply: dict[str, Any]) -> str:
    result = str(reply.get("error", {}).get("code") or reply.get("finish_reason") or "answered")
    if request.get("prompt") == [-1]:
        allowed = {"invalid_request"}
    elif request["op"] in ("generate", "score"):
        allowed = {"answered", "length", "stop", "cancelled", "overloaded"}
    else:
        allowed = {"answered"}
    if result not in allowed:
        raise SoakError(f"{request} was answered with {reply}.")
    return result


async def visit(path: str, rng: random.Random, quota: Iterator[int], seen: Counter[str]) -> bool:
    """Sends bursts on one connection. Returns whether it dropped it before the quota ran out."""
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(path)  # A blocking connect waits when the backlog is full.
    reader, writer = await asyncio.open_unix_connection(sock=connection)
    try:
        while ids := list(itertools.islice(quota, rng.randint(1, LARGEST_BURST))):
            waiting = {id: {"id": id, **mixed_request(rng, id - 1)} for id in ids}
            writer.writelines(json.dumps(request).encode() + b"\n" for request in waiting.values())
            patience = rng.randrange(3) if rng.random() < 0.1 else None
            while waiting:
                if patience == 0:
                    seen["abandoned"] += len(waiting)
                    return True
                patience = patience and patience - 1
                if not (line := await reader.readline()):
                    raise SoakError(f"The daemon hung up with {list(waiting.values())} unanswered.")
                reply = json.loads(line)
                if reply["id"] not in waiting:
                    raise SoakError(f"This reply belongs to no request in flight: {reply}.")
                if reply["done"]:
                    seen[outcome(waiting.pop(reply["id"]), reply)] += 1
        writer.write_eof()
        if surplus := await reader.read():
            raise SoakError(f"This came after the last final reply: {surplus!r}.")
        return False
    finally:
        writer.close()


async def phase(path: str, connections: int, ids: range, seen: Counter[str]) -> None:
    quota = iter(ids)

    async def client(number: int) -> None:
        rng = random.Random(f"{ids.start} {number}")
        while await visit(path, rng, quota, seen):
            seen["reconnections"] += 1

    async with asyncio.timeout(PHASE_TIMEOUT_S):
        await asyncio.gather(*map(client, range(connections)))


def settle(daemon: Daemon, files: int) -> None:
    """Waits until the daemon has let go of everything that the departed clients held."""
    deadline = time.monotonic() + SETTLE_TIMEOUT_S
    while True:
        before = daemon.cpu_seconds()
        time.sleep(0.5)
        if daemon.open_files() <= files and daemon.cpu_seconds() == before:
            return
        if time.monotonic() > deadline:
            raise SoakError(
                f"With no clients the daemon is still busy, or holds {daemon.open_files()} file "
                f"descriptors where it began with {files}."
            )


def soak(daemon: Daemon, connections: int, requests: int) -> None:
    seen: Counter[str] = Counter()
    daemon.request("generate", prompt=[0], max_tokens=1)
    settle(daemon, daemon.open_files())
    files, resident = daemon.open_files(), []
    for number in range(PHASES):
        ids = range(requests * number // PHASES + 1, requests * (number + 1) // PHASES + 1)
        asyncio.run(phase(daemon.socket_path, connections, ids, seen))
        settle(daemon, files)
        resident.append(daemon.resident_bytes())
        print(
            f"{ids.stop - 1:>7,} requests: {resident[-1] / 1e6:.1f} MB resident, "
            f"{daemon.open_files()} file descriptors",
            flush=True,
        )
    print(", ".join(f"{name}: {count:,}" for name, count in seen.most_common()))
    growth = resident[-1] - resident[WARM_UP_PHASES - 1]
    if growth > ALLOWED_GROWTH_BYTES:
        raise SoakError(f"Resident memory grew by {growth / 1e6:.1f} MB after the warm-up.")
    print(f"Passed. Resident memory changed by {growth / 1e6:+.1f} MB after the warm-up.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--weights", default="q8")
    parser.add_argument("--connections", type=int, default=1000)
    parser.add_argument("--requests", type=int, default=20_000)
    options = parser.parse_args()

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # The KV cache is touched only as it is used, so it is kept small enough to fill in the warm-up.
    flags = ["--weights", options.weights, "--kv-memory", "80M", "--speculation", "8"]
    with Daemon(options.model, flags) as daemon:
        try:
            soak(daemon, options.connections, options.requests)
        except (SoakError, OSError) as error:
            raise SystemExit(str(daemon.failure(f"failed the soak: {error!r}"))) from error


if __name__ == "__main__":
    main()
