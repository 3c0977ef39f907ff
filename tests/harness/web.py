"""Talks HTTP to the real binary: through the openai client, plainly, or byte by byte."""

import json
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from email.message import Message
from email.parser import BytesHeaderParser
from typing import Any

import openai
from harness import PATIENCE_SECONDS, Daemon
from tiny_model import VOCABULARY, TinyModel

MODEL = "org/tiny"
# Far more work than any test waits for.
ENDLESS = {"prompt": "x", "n": 128, "max_tokens": 1000, "ignore_eos": True}


def greedy(reference: TinyModel, prompt: Sequence[int], count: int) -> list[int]:
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(reference.logits(tokens)[-1, :VOCABULARY].argmax()))
    return tokens[len(prompt) :]


def message(method: str, path: str, body: object = None, **headers: object) -> bytes:
    """A request. A body that is not bytes is sent as JSON, and _ in a header's name becomes -."""
    if not isinstance(body, bytes):
        body = b"" if body is None else json.dumps(body).encode()
    fields = {"Host": "localhost"} | ({"Content_Length": len(body)} if body else {}) | headers
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in fields.items()]
    return "\r\n".join([f"{method} {path} HTTP/1.1", *lines, "", ""]).encode() + body


@dataclass
class Response:
    status: int
    headers: Message
    body: bytes = b""

    def json(self) -> Any:
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.body.decode())

    def error(self) -> tuple[int, str]:
        return self.status, self.json()["error"]["code"]

    def events(self) -> list[Any]:
        """A whole stream's events, held to the form that the strictest client reads."""
        assert self.headers["Content-Type"].startswith("text/event-stream")
        *blocks, last, rest = self.body.decode().split("\n\n")
        assert (last, rest) == ("data: [DONE]", "")
        assert all(len(block.splitlines()) == 1 for block in blocks)
        assert all(block.startswith(("data: {", ": ")) for block in blocks)
        return [json.loads(block[6:]) for block in blocks if not block.startswith(":")]


class Wire:
    """One connection."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")

    def close(self) -> None:
        self.input.close()
        self.socket.close()

    def send(self, data: bytes) -> "Wire":
        self.socket.sendall(data)
        return self

    def read_head(self) -> Response:
        version, status, _ = self.input.readline().split(b" ", 2)
        assert version == b"HTTP/1.1"
        lines = b""
        while (line := self.input.readline()) != b"\r\n":
            assert line, "the daemon closed the connection"
            lines += line
        return Response(int(status), BytesHeaderParser().parsebytes(lines))

    def read_chunk(self) -> bytes:
        chunk = self.input.read(int(self.input.readline(), 16))
        assert self.input.read(2) == b"\r\n"
        return chunk

    def read_body(self, response: Response) -> Response:
        if response.headers["Transfer-Encoding"] == "chunked":
            response.body = b"".join(iter(self.read_chunk, b""))
        elif response.status != 204:
            response.body = self.input.read(int(response.headers.get("Content-Length", -1)))
        return response

    def read(self) -> Response:
        return self.read_body(self.read_head())

    def ended(self) -> bool:
        return self.input.read() == b""


class Web:
    """A daemon that was started with --http."""

    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.wires: list[Wire] = []
        self.port = int(daemon.addresses(2)[1].rpartition(":")[2])

    def openai(self, key: str = "none") -> openai.OpenAI:
        url = f"http://127.0.0.1:{self.port}/v1"
        return openai.OpenAI(base_url=url, api_key=key, max_retries=0)

    def connect(self) -> Wire:
        self.wires.append(Wire(self.port))
        return self.wires[-1]

    def close_wires(self) -> None:
        while self.wires:
            self.wires.pop().close()

    def ask(self, method: str, path: str, body: object = None, **headers: object) -> Response:
        wire = Wire(self.port)
        try:
            return wire.send(message(method, path, body, **headers)).read()
        finally:
            wire.close()

    def post(self, **body: Any) -> Response:
        return self.ask("POST", "/v1/completions", body)

    def complete(self, **body: Any) -> Any:
        response = self.post(**body)
        assert response.status == 200, response.body
        return response.json()

    def start(self, **body: Any) -> Wire:
        """Asks for a completion, and leaves the response unread."""
        return self.connect().send(message("POST", "/v1/completions", body))

    def status(self) -> Any:
        return self.ask("GET", "/status").json()

    def tasks(self) -> int:
        tasks: int = sum(self.status()["tasks"].values())
        return tasks
