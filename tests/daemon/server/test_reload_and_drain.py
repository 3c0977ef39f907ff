"""SIGHUP and SIGTERM."""

import json
import signal

from harness import ENDLESS, fetch, join, wait_until

REQUEST = {"prompt": "x", "seed": 1, "max_tokens": 30, "ignore_eos": True}


def test_a_reload_changes_keys_limits_and_the_log_level_all_or_nothing(serve, tmp_path):
    config, keys = tmp_path / "coild.json", tmp_path / "keys"
    settings = {"listen": "tcp:127.0.0.1:0", "api_key_file": str(keys)}
    config.write_text(json.dumps(settings | {"max_queue": 5, "max_json_depth": 5}))
    keys.write_text("old")
    daemon = serve("--config", config, "--max-in-flight", 500)
    client = daemon.connect()

    def reload(key, **changes):
        config.write_text(json.dumps(settings | changes))
        keys.write_text(key)
        daemon.process.send_signal(signal.SIGHUP)

    def limits(key):
        now = client.ask("status", api_key=key)["limits"]
        return now["max_queue"], now["max_json_depth"], now["max_in_flight"]

    reload("new", max_queue=6, max_quue=6)
    daemon.wait_for_log('Did you mean "max_queue"?')
    reload("", max_queue=6)
    daemon.wait_for_log("has no keys")
    assert limits("old") == (5, 5, 500)
    assert "op=status" not in daemon.log()

    reload("new", max_queue=0, max_in_flight=1, depth=3, log_level="debug")
    daemon.wait_for_log("Reloaded")
    assert client.error("status", api_key="old")["code"] == "unauthorized"
    assert limits("new") == (0, 32, 500), "a dropped key goes back to its default; a flag stays"
    assert "max_queue" in client.error("generate", prompt="x", n=65, api_key="new")["message"]
    assert "debug Request protocol=socket op=status" in daemon.log()
    assert daemon.log().count("takes a restart") == daemon.log().count('"depth" has changed') == 1


def test_a_stop_lets_running_requests_end_and_takes_no_new_ones(serve, device, client):
    daemon = serve("--http", "127.0.0.1:0")
    url = daemon.addresses(2)[1]
    busy, idle = daemon.connect(), daemon.connect()
    with device.held():
        busy.send(id="whole", op="generate", **REQUEST)
        busy.send(id="streamed", op="generate", stream=True, **REQUEST)
        busy.send(id="unwanted", op="generate", **REQUEST)
        wait_until(lambda: idle.tasks() == 3)
        daemon.process.terminate()
        assert idle.lines.read() == b""

        assert fetch(url, "/health")[0] == 503
        assert daemon.connect().error("generate", **REQUEST)["code"] == "shutting_down"
        assert busy.error("generate", **REQUEST)["code"] == "shutting_down"
        assert busy.ask("cancel", target="unwanted")["cancelled"]
        assert busy.read()["finish_reason"] == "cancelled"
    replies = busy.read_all(2)
    expected = client.ask("generate", **REQUEST)["tokens"]
    for name in ("whole", "streamed"):
        assert join([reply for reply in replies if reply["id"] == name])["tokens"] == expected
    assert daemon.wait() == 0, daemon.log()


def test_a_second_signal_does_not_wait_for_the_drain(serve, device):
    daemon = serve("--drain-timeout-ms", 10**9)
    client = daemon.connect()
    with device.held():
        client.send(**ENDLESS)
        wait_until(client.tasks)
        daemon.process.terminate()
        daemon.wait_for_log("Stopping")
        daemon.process.terminate()
        assert daemon.wait() == 0
