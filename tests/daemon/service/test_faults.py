"""A device that fails gives errors, never text."""

import signal
import time

import numpy as np
import pytest
from harness import ENDLESS, join, wait_until
from tiny_model import TinyModel

REQUEST = {"prompt": "y" * 40, "seed": 1, "max_tokens": 40, "ignore_eos": True, "logprobs": 0}
FAULTS = ["failed_enqueue", "failed_command", "corrupted_page", "stale_page"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_ends_its_requests_and_the_daemon_recovers(client, shared_device, fault):
    expected = client.ask("generate", **REQUEST)
    faults = client.ask("status")["totals"]["device_faults"]
    client.wait_until_idle()

    shared_device.inject(fault)
    (reply,) = client.replies(op="generate", stream=True, cache_salt=fault, **REQUEST)
    assert reply["error"]["code"] == "device_fault"
    assert "text" not in reply

    again = client.ask("generate", cache_salt=fault, **REQUEST)
    assert (again["tokens"], again["logprobs"]) == (expected["tokens"], expected["logprobs"])
    assert again["usage"]["cached_tokens"] == 0
    assert client.ask("status")["totals"]["device_faults"] > faults


@pytest.mark.parametrize("fault", FAULTS)
def test_what_was_streamed_before_a_fault_is_right(client, shared_device, fault):
    request = ENDLESS | {"seed": 1, "stream": True}
    client.send(**request)
    replies = [client.read()]
    shared_device.inject(fault)
    *replies, last = replies + client.read_all()
    assert last["error"]["code"] == "device_fault"
    tokens = join([reply for reply in replies if reply["index"] == 0])["tokens"]
    assert tokens == join(client.replies(**request | {"n": 1, "max_tokens": len(tokens)}))["tokens"]


def test_a_device_that_keeps_failing_ends_the_daemon(serve, device):
    daemon = serve()
    client = daemon.connect()
    for _ in range(3):
        device.inject("failed_enqueue")
        assert client.error("generate", **REQUEST)["code"] == "device_fault"
    assert daemon.wait() == 1


def test_a_cycle_that_never_returns_ends_its_requests_and_the_daemon(serve, device):
    daemon = serve("--cycle-timeout-ms", 1000)
    clients = [daemon.connect(), daemon.connect()]
    with device.held():
        for client in clients:
            client.send(op="generate", **REQUEST)
        assert [client.read()["error"]["code"] for client in clients] == ["device_fault"] * 2
        assert daemon.wait() == 1
    assert "device is lost" in daemon.log()
    assert not (daemon.folder / "coild.sock").exists()


def test_a_daemon_that_was_stopped_for_longer_than_the_timeout_goes_on(serve, device):
    daemon = serve("--cycle-timeout-ms", 4000)
    client, observer = daemon.connect(), daemon.connect()
    expected = client.ask("generate", **REQUEST)["tokens"]
    with device.held():
        client.send(op="generate", **REQUEST)
        wait_until(lambda: observer.ask("status")["cycles_queued"] > 0)
        daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(4.5)
        daemon.process.send_signal(signal.SIGCONT)
        assert observer.ask("status")["cycles_queued"] > 0
    assert client.read()["tokens"] == expected


def test_a_nan_embedding_row_fails_only_the_request_that_uses_it(serve, client, tmp_path):
    damaged = TinyModel()
    damaged.weights["wte.weight"][ord("!")] = np.nan
    # With so few blocks, later requests must get those that the failed one wrote.
    other = serve("--model", damaged.write(tmp_path), "--kv-memory", "512K").connect()
    good = REQUEST | {"bad_words": ["!"]}
    expected = client.ask("generate", **good)["logprobs"]

    for _ in range(3):
        other.send(id="before", op="generate", **good)
        other.send(id="bad", op="generate", **good | {"prompt": "!" + "y" * 900})
        other.send(id="after", op="generate", **good)
        replies = {reply["id"]: reply for reply in other.read_all(3)}
        assert replies["bad"]["error"]["code"] == "non_finite"
        assert replies["before"]["logprobs"] == replies["after"]["logprobs"] == expected

    assert other.error("score", prompt="y!y")["code"] == "non_finite"
    other.wait_until_idle()
    assert other.ask("status")["cache"]["blocks_cached"] <= 5, "only the good prompt's blocks"
    long = {"prompt": "z" * 1000}
    assert other.ask("score", **long)["logprobs"] == client.ask("score", **long)["logprobs"]
