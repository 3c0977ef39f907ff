"""A child process that lives as long as a `with` block."""

import ctypes
import os
import re
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

REPOSITORY = Path(__file__).resolve().parents[2]
START_TIMEOUT_S = 600
REPLY_TIMEOUT_S = 600


@contextmanager
def pinned(cores: Sequence[int]) -> Iterator[None]:
    """Processes that are started in this block keep to these cores, if any are given."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores or allowed)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def free_ports(count: int) -> list[int]:
    """For programs that can neither choose their own ports nor inherit sockets."""
    with ExitStack() as stack:
        taken = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in taken]


def peak_bytes_of(pid: int) -> int:
    """The largest resident size so far. It is 0 once the process has ended."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


class Process:
    """Its log goes to a temporary folder, which also has room for a socket, and is shown only if
    something fails."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="coild-bench-")
        self._log = Path(self._folder.name) / "log"
        self.socket_path = str(Path(self._folder.name) / "server.sock")

    def start(
        self, command: Sequence[str | Path], variables: Mapping[str, str], piped: bool = False
    ) -> None:
        self._command = shlex.join(map(str, command))
        with self._log.open("w") as log:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE if piped else log,
                stderr=log,
                text=True,
                env={**os.environ, "PYTHONPATH": str(REPOSITORY), **variables},
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.terminate()
        try:
            self._child.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.communicate()
        self._folder.cleanup()

    def failure(self, what: str) -> RuntimeError:
        log = self._log.read_text(errors="replace")[-2000:]
        return RuntimeError(f"`{self._command}` {what}. Its log ends with:\n{log}")

    def wait_until(self, answers: Callable[[], object], pause_s: float = 0.05) -> None:
        """Waits until the call raises no OSError, and ends the process if that never happens."""
        deadline = time.monotonic() + START_TIMEOUT_S
        try:
            while self._child.poll() is None and time.monotonic() < deadline:
                try:
                    answers()
                    return
                except OSError:
                    time.sleep(pause_s)
            raise self.failure("did not start")
        except BaseException:
            self.__exit__()
            raise

    def ask(self, line: str) -> str:
        """Sends a line to a piped process and returns the line that it prints."""
        assert self._child.stdin and self._child.stdout
        print(line, file=self._child.stdin, flush=True)
        if answer := self._child.stdout.readline():
            return str(answer)
        raise self.failure("ended without an answer")

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def exact_cpu_seconds(self) -> float:
        """The same to the nanosecond, where `cpu_seconds` counts hundredths."""
        clock = ctypes.c_int()
        if error := ctypes.CDLL(None).clock_getcpuclockid(self._child.pid, ctypes.byref(clock)):
            raise OSError(error, os.strerror(error))
        return time.clock_gettime(clock.value)

    def forget_peak(self) -> None:
        Path(f"/proc/{self._child.pid}/clear_refs").write_text("5")

    def peak_bytes(self) -> int:
        return peak_bytes_of(self._child.pid)

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self._child.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def open_files(self) -> int:
        return len(os.listdir(f"/proc/{self._child.pid}/fd"))
