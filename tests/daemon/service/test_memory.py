"""Running out of memory fails a request with its cause, and the daemon goes on."""

import itertools
import json
import mmap
import re
import resource
import struct
import subprocess
from pathlib import Path

import pytest
from harness import BINARY, Daemon, environment, fetch, join

FAULTS = BINARY.parent / "liballocation_faults.so"
pytestmark = pytest.mark.skipif(not FAULTS.exists(), reason="The sanitizers replace operator new.")

SMALL = {"prompt": "abc", "seed": 1, "max_tokens": 3, "stream": True, "stop": ["zz"]}
LARGE = {"prompt": "abc", "seed": 1, "max_tokens": 600, "n": 2, "logprobs": 20, "ignore_eos": True}


class Allocations:
    """Controls allocation_faults.cpp."""

    def __init__(self, file):
        file.write_bytes(bytes(24))
        with open(file, "r+b") as opened:
            self.shared = mmap.mmap(opened.fileno(), 0)
        self.variables = {"LD_PRELOAD": str(FAULTS), "ALLOCATION_FAULTS": str(file)}

    def fail_each_in_turn(self, attempt, least_bytes, failures):
        """Repeats the attempt until it makes too few allocations to meet the failure."""
        results = []
        for number in itertools.count(1):
            struct.pack_into("QQ", self.shared, 8, least_bytes, failures)
            struct.pack_into("q", self.shared, 0, number)
            result = attempt()
            if struct.unpack_from("q", self.shared)[0] > 0:
                struct.pack_into("q", self.shared, 0, 0)
                return results
            results.append(result)


@pytest.fixture(scope="module")
def allocations(tmp_path_factory):
    return Allocations(tmp_path_factory.mktemp("faults") / "control")


@pytest.fixture(scope="module")
def frail(model, allocations):
    flags = ("--model", model, "--http", "127.0.0.1:0", "--log-level", "info")
    started = Daemon(*flags, **allocations.variables)
    yield started
    started.close()


def outcome(reply):
    error = reply.get("error")
    return (error["code"], "out of memory" in error["message"]) if error else None


def asker(daemon, protocol, request):
    """A function that sends the request, and returns its texts or else its error."""
    url = daemon.addresses(2)[1]

    def over_socket():
        replies = daemon.connect().replies(op="generate", **request)
        daemon.close_clients()
        return outcome(replies[-1]) or join(replies)["text"]

    def over_http():
        body = fetch(url, "/v1/completions", request)[1]
        replies = [json.loads(text) for text in re.findall(r"{.*}", body)]
        choices = (choice for reply in replies for choice in reply["choices"])
        return outcome(replies[-1]) or "".join(choice["text"] for choice in choices)

    return over_socket if protocol == "socket" else over_http


@pytest.mark.parametrize("protocol", ["socket", "http"])
def test_the_reserve_covers_a_failure_of_any_allocation(frail, allocations, protocol):
    ask = asker(frail, protocol, SMALL)
    expected = ask()
    results = allocations.fail_each_in_turn(ask, least_bytes=0, failures=1)
    assert len(results) > 100 and set(results) == {expected} and isinstance(expected, str)


@pytest.mark.parametrize("protocol", ["socket", "http"])
def test_a_large_allocation_that_the_reserve_cannot_cover_fails_its_request(
    frail, allocations, protocol
):
    ask = asker(frail, protocol, LARGE | {"user": "x" * 10**6} if protocol == "http" else LARGE)
    expected = ask()
    results = allocations.fail_each_in_turn(ask, least_bytes=300_000, failures=1000)
    assert results and set(results) - {expected} == {("overloaded", True)}
    assert ask() == expected


def test_a_daemon_whose_address_space_is_used_up_refuses_work_and_recovers(serve):
    daemon = serve("--http", "127.0.0.1:0")
    client, url, pid = daemon.connect(), daemon.addresses(2)[1], daemon.process.pid
    expected = client.ask("generate", **SMALL)["text"]
    used = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * mmap.PAGESIZE
    _, hard = resource.prlimit(pid, resource.RLIMIT_AS)

    resource.prlimit(pid, resource.RLIMIT_AS, (used, hard))
    for request in (SMALL, {"prompt": "x" * 7_000_000}):
        assert outcome(client.replies(op="generate", **request)[-1]) == ("overloaded", True)
        status, body = fetch(url, "/v1/completions", request)
        assert (status, outcome(json.loads(body))) == (429, ("overloaded", True))
    assert client.ask("status")["tasks"]["running"] == 0

    resource.prlimit(pid, resource.RLIMIT_AS, (hard, hard))
    assert client.ask("generate", **SMALL)["text"] == expected


def test_a_start_with_too_little_address_space_names_the_limit(model):
    command = ["prlimit", f"--as={150 << 20}", BINARY, "generate", "--model", model, "x"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment())
    assert (done.returncode, "150 MiB, by `ulimit -v`" in done.stderr) == (1, True)
