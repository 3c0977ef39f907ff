"""What one client does must not hold up another."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from harness import ENDLESS, PATIENCE_SECONDS, Client, wait_until


def slow_request(number, **more):
    """Its automaton grows until it passes the limit, which takes a good while."""
    regex = f"{number}[ab]*a[ab]{{24}}"
    return {"op": "generate", "id": number, "prompt": "x", "regex": regex, **more}


def test_slow_work_is_shared_and_dropped_when_it_is_cancelled(daemon):
    hog, other = daemon.connect(), daemon.connect()
    for number in range(30):
        hog.send(**slow_request(number))
    assert "error" in hog.read()
    assert other.ask("generate", prompt="x", regex="fair|share")["text"] in ("fair", "share")
    for number in range(30):
        hog.send(op="cancel", target=number)
    ends = [reply for reply in hog.read_all(29 + 30) if reply["id"] is not None]
    dropped = [reply for reply in ends if reply.get("finish_reason") == "cancelled"]
    assert len(dropped) >= 20 and all(reply["tokens"] == [] for reply in dropped)


def test_waiting_work_counts_against_its_sender_on_any_connection(serve):
    daemon = serve("--max-waiting-bytes", "1K")
    first, second = daemon.connect(), daemon.connect()
    for number in range(30):
        first.send(**slow_request(number))
    first.read()
    long_one = {"prompt": "x", "regex": "a" * 1000, "max_tokens": 1}
    refusal = second.error("generate", **long_one)
    assert refusal["code"] == "too_many_requests" and "max_waiting_bytes" in refusal["message"]
    for number in range(30):
        first.send(op="cancel", target=number)
    first.read_all(29 + 30)
    assert second.ask("generate", **long_one)["text"] == "a"


@pytest.mark.parametrize("truncates", [False, True])
def test_a_huge_chat_is_refused_by_its_size_unless_it_may_be_cut(serve, tmp_path, truncates):
    (tmp_path / "template").write_text("{{ messages[0].content }}")
    client = serve("--chat-template", tmp_path / "template").connect()
    request = {"messages": [{"role": "user", "content": "word " * 20_000}], "max_tokens": 1}
    if truncates:
        assert client.ask("generate", truncate_prompt_tokens=9, **request)["tokens"]
    else:
        refusal = client.error("generate", **request)
        assert (refusal["code"], refusal["field"]) == ("context_exceeded", "messages")
        assert "far too many tokens" in refusal["message"]


def test_a_key_with_many_connections_takes_neither_the_queue_nor_the_slots(serve, device):
    flags = ("--listen", "tcp:127.0.0.1:0", "--max-tasks", 2, "--max-queue", 30)
    daemon = serve(*flags, COILD_API_KEYS="hog\nother")
    request = {"prompt": "x", "max_tokens": 2}
    watcher = daemon.connect()

    def tasks():
        return sum(watcher.ask("status", api_key="hog")["tasks"].values())

    hogs = [daemon.connect() for _ in range(32)]
    other = daemon.connect()
    with device.held():
        for hog in hogs:
            hog.send(**ENDLESS | {"n": 1, "api_key": "hog"})
        wait_until(lambda: tasks() == 32)
        assert daemon.connect().error("generate", api_key="hog", **request)["code"] == "overloaded"
        other.send(op="generate", api_key="other", **request)
        wait_until(lambda: tasks() == 33)
    assert other.read()["tokens"]
    assert tasks() > 16, "it waited behind the other key's connections"


def test_an_address_gets_in_when_another_has_all_the_connections(serve):
    daemon = serve("--listen", "tcp:127.0.0.1:0", "--max-connections", 16)
    port = int(daemon.addresses()[0].rsplit(":", 1)[1])
    with ExitStack() as links:

        def connect_from(host):
            link = socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS, (host, 0))
            links.enter_context(link).sendall(b'{"op": "status"}\n')
            with link.makefile() as lines:
                return json.loads(lines.readline()).get("error", {}).get("code")

        refused = "too_many_connections"
        assert [connect_from("127.0.0.1") for _ in range(17)] == [None] * 16 + [refused]
        assert [connect_from("127.0.0.2") for _ in range(3)] == [None, None, refused]


def test_a_client_that_leaves_does_not_end_a_connection_that_opens_just_then(daemon):
    address = daemon.addresses()[0]

    def visit(number):
        with closing(Client(address)) as client:
            client.send(op="generate", prompt="x", max_tokens=3, stream=True)
            manner = number % 4  # It leaves at once, midway, after a half-close, or at the end.
            if manner == 1:
                client.read()
            elif manner > 1:
                assert "error" not in client.read_all()[-1]
            if manner == 2:
                client.socket.shutdown(socket.SHUT_WR)

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(visit, range(8000)))
