"""New weights in a running daemon, and who may send them."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from harness import join, run, wait_until
from tiny_model import WIDTH, TinyModel, write_tensors

PROMPT = list(b"More than two blocks of prompt, for the cache.")
REQUEST = {"prompt": PROMPT, "seed": 1, "max_tokens": 40, "ignore_eos": True, "logprobs": 0}
MATRIX = "h.1.mlp.c_fc.weight"


def result(reply):
    return [reply[key] for key in ("tokens", "logprobs", "weights_version", "fingerprint")]


def assert_serves(client, reference):
    logprobs = client.ask("score", prompt=PROMPT)["logprobs"]
    assert logprobs[1:] == pytest.approx(reference.score(PROMPT), abs=1e-4)


@pytest.fixture
def admin(client):
    """A client of the shared daemon, which gets its own weights back afterwards."""
    yield client
    client.ask("update", revert=True)


def test_old_tasks_finish_on_old_weights_and_new_ones_equal_a_fresh_daemons(
    daemon, admin, serve, tmp_path
):
    other = TinyModel(seed=2).write(tmp_path)
    fresh = result(serve("--model", other).connect().ask("generate", **REQUEST))
    before = result(admin.ask("generate", **REQUEST))

    slow = daemon.connect()
    slow.send(op="generate", stream=True, **REQUEST | {"n": 8, "max_tokens": 900, "logprobs": 20})
    admin.wait_until_paused()
    update = admin.ask("update", path=str(other))
    assert (update["previous_version"], update["weights_version"]) == (before[2], fresh[2])
    after = admin.ask("generate", **REQUEST)
    assert (result(after), after["usage"]["cached_tokens"]) == (fresh, 0)
    status = admin.ask("status")
    assert [status["weights_version"], status["fingerprint"]] == fresh[2:]
    assert status["weight_versions"] == 2

    replies = slow.read_all()
    assert [replies[-1]["weights_version"], replies[-1]["fingerprint"]] == before[2:]
    admin.ask("update", revert=True)
    assert result(admin.ask("generate", **REQUEST)) == before
    undisturbed = admin.ask("generate", **REQUEST | {"max_tokens": 900})
    assert join([r for r in replies if r["index"] == 0])["logprobs"] == undisturbed["logprobs"]
    wait_until(lambda: admin.ask("status")["weight_versions"] == 1)


def test_the_command_sends_some_tensors_and_takes_them_back(daemon, admin, reference, tmp_path):
    changed = TinyModel()
    changed.weights[MATRIX] = -changed.weights[MATRIX]
    file = write_tensors(tmp_path / "part.safetensors", {MATRIX: changed.weights[MATRIX]})
    connect = ("--connect", daemon.addresses()[0])
    status, output, _ = run("update", *connect, os.path.relpath(file))
    assert (status, "1 tensors changed" in output, "permanent" in output) == (0, True, True)
    assert_serves(admin, changed)
    assert json.loads(run("update", *connect, file, "--json")[1])["changed_tensors"] == 0
    assert run("update", *connect, "--revert")[0] == 0
    assert_serves(admin, reference)
    assert run("update", *connect)[0] == run("update", *connect, file, "--revert")[0] == 2


def test_an_adapter_is_merged_and_the_setting_makes_it_permanent(admin, serve, tmp_path):
    random = np.random.default_rng(3)
    a, b = random.normal(0, 0.2, (2, WIDTH)), random.normal(0, 0.2, (4 * WIDTH, 2))
    stem = "base_model.model.transformer.h.1.mlp.c_fc"
    pair = {f"{stem}.lora_A.weight": a, f"{stem}.lora_B.weight": b}
    write_tensors(tmp_path / "adapter_model.safetensors", pair)
    config = {"peft_type": "LORA", "r": 2, "lora_alpha": 6, "fan_in_fan_out": True}
    (tmp_path / "adapter_config.json").write_text(json.dumps(config))
    merged = TinyModel()
    merged.weights[MATRIX] += 6 / 2 * (b @ a).T

    admin.ask("update", path=str(tmp_path))
    assert_serves(admin, merged)
    restarted = serve("--updates", tmp_path).connect()
    assert result(restarted.ask("generate", **REQUEST)) == result(admin.ask("generate", **REQUEST))


@pytest.mark.parametrize(
    ("tensors", "cut", "words"),
    [
        ({MATRIX: np.ones((WIDTH, WIDTH))}, 0, MATRIX),
        ({"h.9.ln_1.bias": np.ones(WIDTH)}, 0, "h.9.ln_1.bias"),
        ({"ln_f.bias": np.full(WIDTH, np.inf)}, 0, "ln_f.bias"),
        ({}, 4, "bad.safetensors"),
    ],
    ids=["shape", "name", "infinite", "truncated"],
)
def test_a_bad_update_changes_nothing(admin, tmp_path, tensors, cut, words):
    before = result(admin.ask("generate", **REQUEST))
    file = write_tensors(tmp_path / "bad.safetensors", {"h.0.ln_1.bias": np.ones(WIDTH)} | tensors)
    os.truncate(file, file.stat().st_size - cut)
    error = admin.error("update", path=str(file))
    assert (error["code"], words in error["message"]) == ("bad_update", True), error
    assert result(admin.ask("generate", **REQUEST)) == before


def test_an_update_needs_one_real_path(admin, model, tmp_path):
    assert admin.error("update", path=str(tmp_path / "none"))["code"] == "bad_update"
    for fields in [{}, {"path": str(model), "revert": True}, {"path": f"{model}\0x"}]:
        assert admin.error("update", **fields)["code"] == "invalid_request"


def test_over_tcp_only_an_admin_key_allows_administration(daemon, serve, tmp_path):
    assert daemon.connect(1).error("update", revert=True)["code"] == "forbidden"
    (tmp_path / "api-keys").write_text("plain")
    (tmp_path / "admin-keys").write_text("mighty")
    client = serve("--listen", "tcp:127.0.0.1:0", CREDENTIALS_DIRECTORY=str(tmp_path)).connect()
    for op, fields in [("update", {"revert": True}), ("audit", {})]:
        assert client.error(op, **fields)["code"] == "unauthorized"
        assert client.error(op, **fields, api_key="plain")["code"] == "forbidden"
        client.ask(op, **fields, api_key="mighty")


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can become another user.")
def test_another_user_of_the_unix_socket_is_no_administrator(serve):
    daemon = serve("--socket-mode", "0666")
    daemon.addresses()
    daemon.folder.chmod(0o711)
    script = """if True:
        import json, os, socket, sys
        os.setuid(54321)
        link = socket.socket(socket.AF_UNIX)
        link.connect(sys.argv[1])
        for line in b'{"op":"status"}', b'{"op":"update","revert":true}', b'{"op":"audit"}':
            link.sendall(line + b"\\n")
            print(json.loads(link.recv(65536)).get("error", {"code": "ok"})["code"])"""
    codes = subprocess.check_output([sys.executable, "-c", script, daemon.folder / "coild.sock"])
    assert codes.split() == [b"ok", b"forbidden", b"forbidden"]
