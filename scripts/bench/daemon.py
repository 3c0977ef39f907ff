"""A private `coild serve` on a Unix socket, and a plain client for it."""

import json
import os
import socket
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from scripts.bench.process import REPLY_TIMEOUT_S, REPOSITORY, Process

BINARY = Path(os.environ.get("BENCH_COILD") or REPOSITORY / "build/coild")


def binary() -> Path:
    if not BINARY.exists():
        raise SystemExit(f"{BINARY} is missing. Build it with scripts/build.")
    return BINARY


class Daemon(Process):
    def __init__(
        self,
        model: str | Path,
        flags: Sequence[str] = (),
        variables: Mapping[str, str] = {},
        program: str | None = None,
    ) -> None:
        super().__init__()
        address = f"unix:{self.socket_path}"
        # Greedy text from random ids is mostly loops, so speculation is off unless flags ask.
        variables = {"COILD_SPECULATION": "0", **variables}
        arguments: list[str | Path] = ["serve", "--model", model, "--listen", address, *flags]
        self.start([program or binary(), *arguments], variables)
        self.wait_until(lambda: self.request("status"))

    def replies(self, op: str, **fields: Any) -> Iterator[dict[str, Any]]:
        """Sends one request on a connection of its own and yields its replies as they come."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(self.socket_path)
            connection.settimeout(REPLY_TIMEOUT_S)
            connection.sendall(json.dumps({"id": 1, "op": op, **fields}).encode() + b"\n")
            with connection.makefile("rb") as lines:
                for line in lines:
                    reply = json.loads(line)
                    if "error" in reply:
                        raise self.failure(f"refused {op}: {reply['error']}")
                    yield reply
                    if reply["done"]:
                        return
        raise self.failure(f"closed the connection during {op}")

    def request(self, op: str, **fields: Any) -> dict[str, Any]:
        """Returns the reply to a request that is not streamed."""
        return list(self.replies(op, **fields))[-1]
