"""Limits, deadlines, fairness, and clients that stop reading or go away."""

import json
import socket
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import ENDLESS, join, wait_until

SHORT = {"prompt": "x", "max_tokens": 3, "ignore_eos": True}


def total(client, name):
    return client.ask("status")["totals"][name]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("phase", ["queued", "prompt", "decoding"])
def test_a_client_that_is_gone_frees_its_tasks(daemon, client, shared_device, phase, stream):
    leaver = daemon.connect()
    if phase == "decoding":
        before = total(client, "generated_tokens")
        leaver.send(stream=stream, **ENDLESS)
        wait_until(lambda: total(client, "generated_tokens") > before)

    with shared_device.held():
        if phase == "queued":
            client.send(id="ahead", op="generate", n=16, **SHORT)
            wait_until(lambda: client.ask("status")["cycles_queued"] > 0)
        if phase != "decoding":
            tasks = client.tasks()
            leaver.send(op="generate", prompt=[1] * 1000, stream=stream, cache_salt=str(stream))
            wait_until(lambda: client.tasks() == tasks + 1)
        leaver.close()
        wait_until(lambda: client.ask("status")["connections"] == 1)
        status = client.ask("status")

    if phase == "queued":
        assert client.read_all()[-1]["usage"]["completion_tokens"] == 48
    client.wait_until_idle()
    more = {name: total(client, name) - status["totals"][name] for name in ("cycles", "rows")}
    if phase == "queued":
        assert more["rows"] < 100
    else:
        assert more["cycles"] <= status["depth"]


def test_a_unix_client_that_half_closes_and_later_goes_away_is_noticed(daemon, client):
    leaver = daemon.connect()
    before = total(client, "generated_tokens")
    leaver.send(**ENDLESS)
    leaver.socket.shutdown(socket.SHUT_WR)
    wait_until(lambda: total(client, "generated_tokens") > before + 50)
    leaver.close()
    client.wait_until_idle()
    assert total(client, "generated_tokens") < before + 100_000


def test_a_tcp_client_that_is_gone_is_noticed_at_the_next_write(daemon, client):
    leaver = daemon.connect(1)
    before = total(client, "generated_tokens")
    leaver.send(stream=True, **ENDLESS)
    leaver.read()
    leaver.close()
    client.wait_until_idle()
    assert total(client, "generated_tokens") < before + 100_000


def test_a_client_with_many_requests_does_not_starve_one_with_one(daemon, client, shared_device):
    busy = daemon.connect()
    with shared_device.held():
        for id_ in range(500):
            busy.send(id=id_, op="generate", prompt="x", max_tokens=20, ignore_eos=True)
        wait_until(lambda: client.tasks() == 500)
        client.send(op="generate", **SHORT)
        assert client.tasks() == 501
    assert client.read()["finish_reason"] == "length"
    assert client.tasks() > 250


def test_every_request_of_a_busy_connection_gets_one_last_reply(client):
    for id_ in range(60):
        client.send(id=id_, op="generate", stream=id_ % 2 == 0, seed=1, n=1 + id_ % 3, **SHORT)
        if id_ % 5 == 0:
            client.send(id=f"cancel {id_}", op="cancel", target=id_)
    replies = client.read_all(72)
    assert set(Counter(reply["id"] for reply in replies if reply["done"]).values()) == {1}
    assert all(reply["done"] for reply in {reply["id"]: reply for reply in replies}.values())


def test_a_request_that_passes_its_deadline_fails(client, shared_device):
    with shared_device.held():
        for op in ("generate", "score"):
            error = client.error(op, prompt="some text", timeout_ms=20)
            assert error["code"] == "deadline_exceeded"
            assert "20 ms" in error["message"]
    assert client.replies(stream=True, timeout_ms=30, **ENDLESS)[-1]["error"]["code"] == (
        "deadline_exceeded"
    )
    assert len(client.ask("generate", timeout_ms=10**6, **SHORT)["tokens"]) == 3


def test_the_daemons_deadline_caps_the_requests_own(serve, device):
    client = serve("--request-timeout-ms", 20).connect()
    with device.held():
        assert "20 ms" in client.error("generate", timeout_ms=10**6, **SHORT)["message"]


def test_a_full_queue_refuses_at_once_and_takes_requests_again_later(serve, device):
    daemon = serve("--max-tasks", 2, "--max-queue", 3)
    first, second = daemon.connect(), daemon.connect()
    with device.held():
        first.send(op="generate", n=4, **SHORT)
        assert first.tasks() == 4
        assert second.error("generate", n=2, **SHORT)["code"] == "overloaded"
        second.send(op="generate", **SHORT)
        assert second.error("score", prompt="some text")["code"] == "overloaded"
        assert second.ask("tokenize", text="x")["tokens"] == [ord("x")]
    assert [len(reply["tokens"]) for reply in first.read_all() + second.read_all()] == [3] * 5
    assert len(second.replies(op="generate", n=5, **SHORT)) == 5
    assert second.error("generate", n=6, **SHORT)["field"] == "n"


def test_requests_in_flight_and_connections_are_limited(serve, device):
    daemon = serve("--max-in-flight", 3, "--max-connections", 2)
    first, second = daemon.connect(), daemon.connect()
    with device.held():
        first.send(id=1, op="generate", n=2, **SHORT)
        first.send(id=2, op="generate", **SHORT)
        assert first.error("generate", **SHORT)["code"] == "too_many_requests"
        assert second.error("generate", n=4, **SHORT)["field"] == "n"
        assert second.ask("tokenize", text="x")["tokens"] == [ord("x")]
        assert first.ask("cancel", target=2)["cancelled"]
    first.read_all(2)
    for _ in range(20):
        first.send(op="tokenize", text="x")
    assert all("tokens" in reply for reply in first.read_all(20))

    third = daemon.connect()
    assert third.read()["error"]["code"] == "too_many_connections"
    assert third.lines.read() == b""
    second.close()
    wait_until(lambda: first.ask("status")["connections"] == 1)
    assert daemon.connect().ask("status")["connections"] == 2


def test_the_length_and_the_depth_of_a_line_are_limited(serve):
    client = serve("--max-line-bytes", "1K", "--max-json-depth", 4).connect()

    def code(line):
        client.socket.sendall(line)
        return client.read().get("error", {}).get("code")

    assert code(b'{"op":"status"}'.ljust(1024) + b"\r\n") is None
    assert code(b'{"op":"status"}'.ljust(1025) + b"\n") == "too_large"
    assert code(b"x" * 2000) == "too_large", "the refusal does not wait for the line's end"
    assert code(b"x" * 4_000_000 + b'\n{"op":"status"}\n') is None
    assert code(b'{"op":"status","x":[[[]]]}\n') == "unknown_field"
    assert code(b'{"op":"status","x":[[[[]]]]}\n') == "too_large"
    assert code(b'{"op":"tokenize","text":"\\"[[[[[["}\n') is None
    ends = json.dumps({"op": "detokenize", "tokens": [259] * 100}).encode()
    assert code(ends + b"\n") == "too_large"


def test_a_megabyte_of_brackets_is_refused(client):
    client.socket.sendall(b"[" * 2**20 + b"\n")
    assert "max_json_depth" in client.read()["error"]["message"]


def test_a_client_that_stops_reading_pauses_only_itself(serve):
    daemon = serve("--max-unsent-bytes", "16K", "--max-tasks", 2)
    slow, other = daemon.connect(), daemon.connect()
    request = {"prompt": "x", "seed": 1, "max_tokens": 400, "ignore_eos": True}
    slow.send(id=1, op="generate", stream=True, logprobs=20, n=2, **request)
    other.wait_until_paused()
    generated = total(other, "generated_tokens")
    assert generated < 800

    slow.send(id=2, op="generate", **SHORT)
    expected = other.ask("generate", **request)["tokens"]
    assert total(other, "generated_tokens") == generated + 400
    assert other.tasks() == 2, "the paused client's next request has not been taken"

    replies = slow.read_all(2)
    assert join([reply for reply in replies if reply.get("index") == 0])["tokens"] == expected


def test_a_paused_client_that_goes_away_frees_its_tasks(daemon, client):
    slow = daemon.connect()
    slow.send(stream=True, logprobs=20, **ENDLESS)
    client.wait_until_paused()
    slow.close()
    client.wait_until_idle()
    assert client.ask("status")["connections"] == 1


def test_a_client_that_never_reads_cannot_make_the_daemon_hold_its_replies(daemon):
    flooder = daemon.connect()
    flooder.socket.settimeout(1)
    sent = 0
    with pytest.raises(TimeoutError):
        while sent < 100_000:
            flooder.socket.sendall(b'{"op":"status"}\n' * 100)
            sent += 100


def test_an_idle_daemon_never_wakes_up(daemon, client):
    def switches():
        # Only the serving thread: the others belong to OpenCL and to the tests' shim.
        return Path(f"/proc/{daemon.process.pid}/schedstat").read_text()

    def stays_asleep():
        before = switches()
        time.sleep(0.5)
        return switches() == before

    client.ask("generate", **SHORT)
    client.wait_until_idle()
    assert any(stays_asleep() for _ in range(4))


def test_a_client_that_stays_paused_loses_its_places(serve):
    daemon = serve("--stall-timeout-ms", 50, "--max-tasks", 64, "--max-queue", 64)
    slow, other = daemon.connect(), daemon.connect()
    slow.send(stream=True, logprobs=20, **ENDLESS)
    slow.read()
    wait_until(lambda: other.ask("status")["connections"] == 1)
    assert len(other.ask("generate", **SHORT)["tokens"]) == 3


def test_the_choices_of_a_large_result_are_written_only_as_they_are_read(daemon, client):
    slow = daemon.connect()
    client.ask("status")
    start = len(daemon.log())
    slow.send(**ENDLESS | {"n": 16, "max_tokens": 250, "logprobs": 20})
    first = slow.read()
    client.wait_until_idle()
    assert "op=generate" not in daemon.log()[start:]
    assert [reply["index"] for reply in [first, *slow.read_all()]] == list(range(16))


def test_a_hopeless_prompt_is_refused_by_its_bytes(client):
    error = client.error("generate", prompt="y" * 10**6)
    assert (error["code"], "1000000 bytes" in error["message"]) == ("context_exceeded", True)


def test_a_web_page_cannot_post_a_request_to_the_socket_protocol(daemon):
    browser = daemon.connect(1)
    browser.socket.sendall(b'POST / HTTP/1.1\r\nHost: x\r\n\r\n\n{"op":"status"}\n')
    assert "--http" in browser.read()["error"]["message"]
    assert browser.lines.read() == b""
