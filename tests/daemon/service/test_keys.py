"""Who may come in. No test here really listens beyond loopback."""

import json

import pytest
from harness import fetch, run

COMPLETION = {"model": "tiny", "prompt": "x", "max_tokens": 1}


def test_tcp_and_http_ask_for_a_key_and_a_unix_socket_does_not(serve, tmp_path):
    keys = tmp_path / "keys"
    keys.write_text("# Ours\n\n first-key \nsecond-key", "utf-8-sig", newline="\r\n")
    (tmp_path / "admin-keys").write_text("admin-key\n")
    daemon = serve(
        *("--api-key-file", keys, "--served-name", "tiny", "--http", "127.0.0.1:0"),
        *("--listen", f"unix:{tmp_path}/s", "--listen", "tcp:127.0.0.1:0", "--log-prompts"),
        CREDENTIALS_DIRECTORY=str(tmp_path),
    )
    _, tcp, url = daemon.addresses(3)
    assert daemon.connect(0).ask("status")["model"] == "tiny"

    client = daemon.connect(1)
    for key in ["first-key", "second-key", "admin-key"]:
        assert client.ask("tokenize", text="x", api_key=key)["tokens"] == [ord("x")]
        assert fetch(url, "/v1/completions", COMPLETION, key)[0] == 200
    for key in ["", "first-ke", "first-keys", "FIRST-KEY", "# Ours"]:
        assert client.error("generate", prompt="x", api_key=key)["code"] == "unauthorized"
        assert fetch(url, "/v1/completions", COMPLETION, key)[0] == 401
    assert client.error("status")["code"] == "unauthorized", "an earlier key does not carry over"
    assert fetch(url, "/health")[0] == 200

    status, _, errors = run("status", "--connect", tcp)
    assert (status, "API key" in errors) == (1, True)
    assert json.loads(run("status", "--connect", tcp, COILD_API_KEY="first-key")[1])["depth"] == 2
    assert "-ke" not in daemon.log().replace(str(tmp_path), "").lower()


def test_unauthenticated_clients_cannot_keep_all_the_connections(serve, tmp_path):
    (tmp_path / "api-keys").write_text("key")
    daemon = serve(
        *("--listen", f"unix:{tmp_path}/s", "--listen", "tcp:127.0.0.1:0", "--http", "127.0.0.1:0"),
        *("--max-connections", 2),
        CREDENTIALS_DIRECTORY=str(tmp_path),
    )
    url = daemon.addresses(3)[2]
    keyed, keyless = daemon.connect(1), daemon.connect(1)
    keyed.ask("status", api_key="key")
    assert keyless.error("statos")["code"] == "unauthorized"
    assert "version" in daemon.connect(0).ask("status"), "the owner still gets in"
    assert fetch(url, "/v1/completions", {"prompt": "x" * 10**6})[0] == 429


def test_a_tcp_client_that_shows_no_key_is_sent_away(serve, tmp_path):
    (tmp_path / "api-keys").write_text("key")
    flags = ("--listen", "tcp:127.0.0.1:0", "--key-timeout-ms", 1000)
    daemon = serve(*flags, CREDENTIALS_DIRECTORY=str(tmp_path))
    keyed = daemon.connect()
    keyed.ask("status", api_key="key")
    keyless = daemon.connect()
    assert "key_timeout_ms" in keyless.read()["error"]["message"]
    assert keyless.lines.read() == b""
    assert "version" in keyed.ask("status", api_key="key")


@pytest.mark.parametrize(
    ("address", "is_local"),
    [
        (["--http", "0.0.0.0:8080"], False),
        (["--http", "[::]:8080"], False),
        (["--listen", "tcp:0.0.0.0:7070"], False),
        (["--http", "localhost:8080"], True),
        (["--listen", "tcp:[::1]:7070"], True),
    ],
)
def test_listening_beyond_loopback_takes_keys_or_consent(address, is_local, tmp_path):
    check = ["serve", "--check-config", "--model", "any", *address]
    status, _, errors = run(*check)
    assert (status, "--allow-keyless" in errors) == ((0, False) if is_local else (2, True))
    assert run(*check, "--allow-keyless")[0] == 0
    (tmp_path / "admin-keys").write_text("secret")
    assert run(*check, CREDENTIALS_DIRECTORY=str(tmp_path))[0] == status
    (tmp_path / "api-keys").write_text("secret")
    assert run(*check, CREDENTIALS_DIRECTORY=str(tmp_path))[0] == 0


def test_an_open_address_is_refused_before_the_model_is_opened(tmp_path):
    status, _, errors = run("serve", "--model", tmp_path, "--http", "0.0.0.0:0")
    assert (status, "http://0.0.0.0:0 is open to other machines" in errors) == (2, True), errors


@pytest.mark.parametrize(
    ("text", "words"),
    [(None, "No such file"), ("\n# none\n", "has no keys"), ("good\nsecret word", "line 2")],
)
def test_a_bad_key_file_is_refused_without_showing_a_key(tmp_path, text, words):
    keys = tmp_path / "keys"
    if text is not None:
        keys.write_text(text)
    status, _, errors = run("serve", "--check-config", "--model", "any", "--api-key-file", keys)
    assert (status, str(keys) in errors, words in errors) == (2, True, True), errors
    assert "secret" not in errors


def test_keys_can_come_from_the_environment(serve, model):
    keys = {"COILD_API_KEYS": "first\nsecond", "COILD_ADMIN_KEYS": "boss"}
    url = serve("--served-name", "tiny", "--http", "127.0.0.1:0", **keys).addresses(2)[1]
    for key, status in {"first": 200, "second": 200, "boss": 200, "third": 401, "": 401}.items():
        assert fetch(url, "/v1/completions", COMPLETION, key)[0] == status
    status, _, errors = run("serve", "--check-config", "--model", model, COILD_API_KEYS="my secret")
    assert (status, "COILD_API_KEYS, line 1" in errors, "secret" in errors) == (2, True, False)
