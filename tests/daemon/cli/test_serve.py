"""Starting and stopping, socket files, and settings."""

import grp
import json
import os
import signal
import socket
import stat
import threading

import pytest
from harness import ENDLESS, PATIENCE_SECONDS, fetch, run, wait_until
from hub import Hub


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=["TERM", "INT"])
def test_a_signal_ends_every_request_and_removes_the_socket(serve, stop):
    daemon = serve("--drain-timeout-ms", 0)
    client, idle = daemon.connect(), daemon.connect()
    client.send(stream=True, **ENDLESS)
    client.read()
    idle.ask("status")
    daemon.process.send_signal(stop)
    assert client.read_all()[-1]["error"]["code"] == "shutting_down"
    assert client.lines.read() == idle.lines.read() == b""
    assert daemon.wait() == 0, daemon.log()
    assert not (daemon.folder / "coild.sock").exists()


def test_a_client_that_does_not_read_cannot_hold_up_a_stop(serve):
    daemon = serve("--max-unsent-bytes", "1K", "--drain-timeout-ms", 100)
    slow, watcher = daemon.connect(), daemon.connect()
    slow.send(stream=True, logprobs=20, **ENDLESS)
    slow.read()
    watcher.wait_until_paused()
    daemon.process.terminate()
    assert daemon.wait() == 0, daemon.log()


def test_a_signal_ends_a_start_up_that_is_stuck_and_nothing_listens_before(serve, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        hub.settimeout(PATIENCE_SECONDS)
        daemon = serve(
            *("--model", "someone/something"),
            HF_ENDPOINT=f"http://127.0.0.1:{hub.getsockname()[1]}",
            HF_HUB_CACHE=str(tmp_path),
            HF_HUB_OFFLINE="0",
            no_proxy="127.0.0.1",
        )
        with hub.accept()[0]:
            assert not (daemon.folder / "coild.sock").exists()
            daemon.process.terminate()
            assert daemon.wait() == 0


def test_a_daemon_that_listens_early_refuses_until_it_has_loaded(serve, model, tmp_path):
    files = {file.name: file.read_bytes() for file in model.iterdir()}
    with Hub({"someone/tiny": files}) as hub:
        flags = ("--model", "someone/tiny", "--listen-early", "--http", "127.0.0.1:0")
        daemon = serve(*flags, **hub.variables(tmp_path))
        url = daemon.addresses(2)[1]
        status, body = fetch(url, "/health")
        assert (status, json.loads(body)["error"]["code"]) == (503, "loading")
        assert daemon.connect().error("status")["code"] == "loading"

        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        try:
            wait_until(lambda: fetch(url, "/health")[0] == 200)
        finally:
            hub.shutdown()
    assert daemon.connect().ask("generate", prompt="x", max_tokens=1)["tokens"]


def test_a_missing_linker_is_named(model, tmp_path):
    flags = ("--model", model, "--cache-folder", tmp_path)
    status, _, errors = run("generate", *flags, "x", PATH=str(tmp_path))
    assert (status, "linker `ld`" in errors) == (1, True)


def test_a_stale_socket_is_replaced_and_a_live_one_is_not(serve, model):
    first = serve()
    (address,) = first.addresses()
    status, _, errors = run("serve", "--model", model, "--listen", address)
    assert (status, "in use" in errors, address in errors) == (1, True, True)
    assert first.connect().ask("status")["model"] == str(model)

    first.process.kill()
    first.wait()
    assert (first.folder / "coild.sock").exists()
    assert serve("--listen", address).connect().ask("status")["model"] == str(model)


def test_an_address_that_cannot_be_had_is_named(daemon, model, tmp_path):
    precious = tmp_path / "file"
    precious.write_text("precious")
    for address, words in [
        (f"unix:{precious}", "not a socket"),
        (f"unix:{tmp_path}/none/s", "No such file"),
        (daemon.addresses(2)[1], "in use"),
    ]:
        status, _, errors = run("serve", "--model", model, "--listen", address)
        assert (status, address in errors, words in errors) == (1, True, True), errors
    assert precious.read_text() == "precious"


def test_the_default_socket_is_private_and_commands_find_it(serve):
    daemon = serve("--served-name", "mine")
    assert daemon.addresses() == [f"unix:{daemon.folder}/coild.sock"]
    assert stat.S_IMODE((daemon.folder / "coild.sock").stat().st_mode) == 0o600
    _, output, _ = run("status", XDG_RUNTIME_DIR=str(daemon.folder))
    assert json.loads(output)["model"] == "mine"


def test_flags_override_variables_which_override_the_config_file(serve, tmp_path):
    settings = {"depth": 3, "max_queue": 10, "max_in_flight": 10, "max_unsent_bytes": "2M"}
    settings |= {"socket_mode": "0660", "socket_group": grp.getgrgid(os.getegid()).gr_name}
    config = tmp_path / "coild.json"
    config.write_text(
        json.dumps(settings | {"device": None}, indent=1), "utf-8-sig", newline="\r\n"
    )
    daemon = serve(
        *("--config", config, "--max-in-flight", 30),
        COILD_MAX_QUEUE="20",
        COILD_MAX_IN_FLIGHT="20",
    )
    status = daemon.connect().ask("status")
    limits = status["limits"]
    assert (status["depth"], limits["max_queue"], limits["max_in_flight"]) == (3, 20, 30)
    assert limits["max_unsent_bytes"] == 2 * 2**20
    assert stat.S_IMODE((daemon.folder / "coild.sock").stat().st_mode) == 0o660


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"max_taks": 4}', '"max_taks". Did you mean "max_tasks"?'),
        ('{"depth": "two"}', '"depth" must be a whole number from 1 to 64; found "two"'),
        ('{"listen": ["localhost:80"]}', "tcp:HOST:PORT"),
        ('{"socket_mode": "999"}', "octal"),
        (r'{"model": "a\u0000b"}', '"model" must be a path'),
        (r'{"updates": ["a\u0000b"]}', '"updates" must be'),
        ("[]", "must hold an object"),
        ('{"depth": 2,}', "JSON"),
    ],
)
def test_a_bad_config_file_is_refused(tmp_path, text, words):
    config = tmp_path / "coild.json"
    config.write_text(text)
    status, _, errors = run("serve", COILD_CONFIG=str(config))
    assert (status, str(config) in errors, words in errors) == (2, True, True), errors


def test_a_bad_variable_is_named():
    status, _, errors = run("serve", COILD_KV_MEMORY="lots")
    assert (status, "COILD_KV_MEMORY" in errors, '"lots"' in errors) == (2, True, True)


def test_without_opencl_the_error_says_what_to_install(model, tmp_path):
    for command in (["devices"], ["serve", "--model", model, "--listen", f"unix:{tmp_path}/s"]):
        status, _, errors = run(*command, OCL_ICD_VENDORS=str(tmp_path))
        assert (status, "pocl-opencl-icd" in errors) == (1, True), errors


def test_a_truncated_model_is_refused_by_name(reference, tmp_path):
    weights = reference.write(tmp_path) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    status, _, errors = run("serve", "--model", tmp_path, "--listen", f"unix:{tmp_path}/s")
    assert (status, "model.safetensors" in errors) == (1, True), errors


def test_checking_the_config_finds_a_model_that_is_not_there(tmp_path):
    status, _, errors = run("serve", "--check-config", "--model", tmp_path / "gone.gguf")
    assert (status, "gone.gguf: No such file" in errors) == (2, True), errors
