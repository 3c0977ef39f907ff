"""The soak's clients. Each function is one connection's life, and yields how each request ended."""

import http.client
import json
import random
import socket
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from scripts.bench.soak_jobs import SOCKET, Job
from scripts.bench.soak_replies import QuietReplies, SoakError
from scripts.bench.tiny import TinyDaemon

LARGEST_BURST = 4
CANCELLED_SHARE = 0.15
LEAVING_SHARE = 0.3  # Of connections, which then leave in their last request or burst.


def salted(job: Job, rng: random.Random) -> dict[str, Any]:
    """A new salt changes no result, but keeps the prefix cache filling and evicting."""
    has_salt = "max_tokens" in job.body and rng.random() < 0.5
    return job.body | {"cache_salt": str(rng.random())} if has_salt else job.body


def line_of(request: dict[str, Any]) -> bytes:
    return json.dumps(request).encode() + b"\n"


def read_events(response: http.client.HTTPResponse) -> list[Any]:
    """Takes a whole body, server-sent events or lines of JSON. A body that is cut short raises."""
    lines = (line.removeprefix(b"data: ") for line in response.read().splitlines())
    return [json.loads(line) for line in lines if line.startswith(b"{")]


def ask_alone(daemon: TinyDaemon, job: Job) -> list[Any]:
    if job.route != SOCKET:
        with closing(daemon.connect_http()) as link:
            link.request("POST", job.route, line_of(job.body))
            return read_events(link.getresponse())
    with daemon.connect() as connection, connection.makefile("rb") as lines:
        connection.sendall(line_of(job.body))
        connection.shutdown(socket.SHUT_WR)
        return [json.loads(line) for line in lines]


def visit_http(
    daemon: TinyDaemon, jobs: Sequence[Job], quiet: QuietReplies, rng: random.Random
) -> Iterator[tuple[Job, str]]:
    leaves_at = len(jobs) - 1 if rng.random() < LEAVING_SHARE else None
    with closing(daemon.connect_http()) as link:
        for number, job in enumerate(jobs):
            link.request("POST", job.route, line_of(salted(job, rng)))
            if number != leaves_at:
                yield job, quiet.check(job, read_events(link.getresponse()))
                continue
            if rng.random() < 0.5:
                link.getresponse().close()  # A stream has begun by now.
            yield job, "abandoned"


def visit_socket(
    daemon: TinyDaemon, jobs: Sequence[Job], quiet: QuietReplies, rng: random.Random
) -> Iterator[tuple[Job, str]]:
    """Sends bursts. A request's id is its place in `jobs`, and its cancel's id is that as text."""
    leaves = rng.random() < LEAVING_SHARE
    with daemon.connect() as connection, connection.makefile("rb") as lines:
        ids = range(0)
        while ids.stop < len(jobs):
            ids = range(ids.stop, min(ids.stop + rng.randint(1, LARGEST_BURST), len(jobs)))
            targets = [i for i in ids if "n" not in jobs[i].body and rng.random() < CANCELLED_SHARE]
            requests = [salted(jobs[i], rng) | {"id": i} for i in ids]
            requests += [{"id": str(i), "op": "cancel", "target": i} for i in targets]
            connection.sendall(b"".join(map(line_of, requests)))
            waiting: dict[Any, list[Any]] = {request["id"]: [] for request in requests}
            lines_left = rng.randrange(3) if leaves and ids.stop == len(jobs) else -1
            while waiting:
                if lines_left == 0:
                    yield from ((jobs[i], "abandoned") for i in ids if i in waiting)
                    return
                lines_left -= 1
                if not (line := lines.readline()):
                    raise SoakError(f"The daemon hung up during {requests}.")
                reply = json.loads(line)
                if (id := reply["id"]) not in waiting:
                    raise SoakError(f"This reply belongs to no request in flight: {reply}.")
                waiting[id].append(reply)
                if not reply["done"]:
                    continue
                events = waiting.pop(id)
                if isinstance(id, int):
                    yield jobs[id], quiet.check(jobs[id], events, id in targets)
                elif "cancelled" not in reply:
                    raise SoakError(f"A cancel was answered with {reply}.")
        connection.shutdown(socket.SHUT_WR)
        if surplus := lines.read():
            raise SoakError(f"This came after the last final reply: {surplus!r}.")
