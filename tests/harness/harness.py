"""Runs the real binary and talks to it over real sockets."""

import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

Reply = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("COILD_TEST_BINARY", ROOT / "build" / "coild")).resolve()
# Only a broken daemon takes this long: no test depends on how fast anything is.
PATIENCE_SECONDS = 300
# Far more work than any test waits for.
ENDLESS = {"op": "generate", "prompt": "x", "n": 128, "ignore_eos": True}


def environment(**variables: str) -> dict[str, str]:
    """The tests' own environment, less whatever would configure coild."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("COILD_") and name != "RUNTIME_DIRECTORY"
    }
    return inherited | {"COILD_SERVE_PULLED": "false"} | variables


def run(*arguments: object, stdin: bytes = b"", **variables: str) -> tuple[int, str, str]:
    """Runs a command to its end; gives its exit status, standard output and standard error."""
    done = subprocess.run(
        [BINARY, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=environment(**variables),
        timeout=PATIENCE_SECONDS,
        check=False,
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode(errors="replace")


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


def join(replies: list[Reply]) -> Reply:
    """One choice's replies as a single one."""
    whole = dict(replies[-1])
    for key in ("tokens", "logprobs"):
        if key in whole:
            whole[key] = [item for reply in replies for item in reply[key]]
    if "text" in whole:
        whole["text"] = "".join(reply["text"] for reply in replies)
    return whole


def fetch(url: str, path: str, body: Reply | None = None, key: str = "") -> tuple[int, str]:
    """One HTTP request, a POST if there is a body; gives the status and the answer."""
    link = http.client.HTTPConnection(url.removeprefix("http://"), timeout=PATIENCE_SECONDS)
    headers = {"Content-Type": "application/json"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    with closing(link):
        link.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
        response = link.getresponse()
        return response.status, response.read().decode()


class Client:
    def __init__(self, address: str) -> None:
        kind, place = address.split(":", 1)
        if kind == "unix":
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(place)
        else:
            host, port = place.rsplit(":", 1)
            self.socket = socket.create_connection((host, int(port)))
        self.socket.settimeout(PATIENCE_SECONDS)
        self.lines = self.socket.makefile("rb")

    def close(self) -> None:
        self.lines.close()
        self.socket.close()

    def send(self, **request: Any) -> None:
        self.socket.sendall(json.dumps(request).encode() + b"\n")

    def read(self) -> Reply:
        line = self.lines.readline()
        assert line.endswith(b"\n"), "the daemon closed the connection"
        reply: Reply = json.loads(line.decode())
        return reply

    def read_all(self, requests: int = 1) -> list[Reply]:
        """Reads until that many requests have ended."""
        replies: list[Reply] = []
        while requests > 0:
            replies.append(self.read())
            requests -= replies[-1]["done"]
        return replies

    def replies(self, **request: Any) -> list[Reply]:
        self.send(**request)
        return self.read_all()

    def ask(self, op: str, **fields: Any) -> Reply:
        reply = join(self.replies(op=op, **fields))
        assert "error" not in reply, reply
        return reply

    def error(self, op: str, **fields: Any) -> Reply:
        error: Reply = self.replies(op=op, **fields)[-1]["error"]
        return error

    def tasks(self) -> int:
        tasks: int = sum(self.ask("status")["tasks"].values())
        return tasks

    def wait_until_idle(self) -> None:
        def idle() -> bool:
            status = self.ask("status")
            in_use = [*status["tasks"].values(), status["cache"]["blocks_used"]]
            return not any(in_use) and status["cycles_queued"] == 0

        wait_until(idle)

    def wait_until_paused(self) -> None:
        """Waits until there are tasks but no cycles, and it is not just that none has begun yet."""

        def paused() -> bool:
            before, after = self.ask("status"), self.ask("status")
            still = before["totals"] == after["totals"] and after["cycles_queued"] == 0
            return still and any(before["tasks"].values())

        wait_until(paused)


class Daemon:
    """`coild serve`. Its default socket lies in a folder of its own, with a short path."""

    def __init__(
        self,
        *flags: object,
        launcher: Sequence[str] = (),
        descriptors: Sequence[int] = (),
        **variables: str,
    ) -> None:
        """`launcher` is a command that becomes the daemon, and inherits `descriptors`."""
        self.folder = Path(tempfile.mkdtemp(prefix="coild-"))
        self.clients: list[Client] = []
        with open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                [*launcher, BINARY, "serve", *map(str, flags)],
                stdin=subprocess.DEVNULL,
                stderr=log,
                pass_fds=descriptors,
                env=environment(XDG_RUNTIME_DIR=str(self.folder), **variables),
            )

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def addresses(self, count: int = 1) -> list[str]:
        """Waits until the daemon listens on that many."""

        def found() -> list[str]:
            assert self.process.poll() is None, self.log()
            return re.findall(r'Listening on ([^\s"]+)(?:"})?\n', self.log())

        wait_until(lambda: len(found()) >= count)
        return found()

    def connect(self, index: int = 0) -> Client:
        self.clients.append(Client(self.addresses(index + 1)[index]))
        return self.clients[-1]

    def wait_for_log(self, words: str, count: int = 1) -> None:
        def logged() -> bool:
            ended = self.process.poll() is not None
            found = self.log().count(words) >= count
            assert found or not ended, self.log()
            return found

        wait_until(logged)

    def flip_bit(self, content: bytes) -> None:
        """Damages every copy of these bytes in the daemon's memory, which a CPU device shares."""
        proc, flips = Path(f"/proc/{self.process.pid}"), 0
        spans = re.findall(r"^(\w+)-(\w+) rw", (proc / "maps").read_text(), re.MULTILINE)
        with open(proc / "mem", "r+b", buffering=0) as memory:
            for start, end in ((int(start, 16), int(end, 16)) for start, end in spans):
                with suppress(OSError):  # It has been unmapped since.
                    data = os.pread(memory.fileno(), min(end - start, 1 << 26), start)
                    for found in re.finditer(re.escape(content), data):
                        at = start + found.start() + 2
                        flips += os.pwrite(memory.fileno(), bytes([content[2] ^ 1]), at)
        assert flips > 0

    def wait(self) -> int:
        return self.process.wait(PATIENCE_SECONDS)

    def close_clients(self) -> None:
        while self.clients:
            self.clients.pop().close()

    def close(self) -> None:
        """Unless the test has seen it end, the daemon must now end cleanly."""
        self.close_clients()
        try:
            if self.process.returncode is None:
                self.process.terminate()
                assert self.wait() == 0, self.log()
        finally:
            self.process.kill()
            shutil.rmtree(self.folder)


class Device:
    """Controls opencl_faults.cpp, which a daemon loads in front of OpenCL."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.variables = {
            "LD_PRELOAD": str(BINARY.parent / "libopencl_faults.so"),
            "OPENCL_FAULTS": str(folder),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    def inject(self, fault: str) -> None:
        (self.folder / fault).touch()

    @contextmanager
    def held(self) -> Iterator[None]:
        """No cycle that is enqueued meanwhile comes back before the block ends."""
        self.inject("hold")
        try:
            yield
        finally:
            (self.folder / "hold").unlink()
