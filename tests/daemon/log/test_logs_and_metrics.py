"""What an operator sees of the requests."""

import json
import os
import re
import subprocess
from datetime import UTC, datetime

from harness import BINARY, ROOT, Client, environment, fetch, run, wait_until

PROMPT = 'secret\n<2>"forged" \u2028 line'


def test_a_request_gets_one_line_without_its_text(daemon, client):
    client.ask("status")
    start = len(daemon.log())
    client.ask("generate", prompt=PROMPT, max_tokens=3, ignore_eos=True, stream=True)
    client.error("generate", prompt="x", max_tokens=PROMPT)
    client.error(PROMPT)
    client.ask("status")
    lines = daemon.log()[start:].splitlines()
    assert [re.findall(r" (?:op|outcome)=(\S+)", line) for line in lines] == [
        ["generate", "ok"],
        ["generate", "invalid_request"],
        ["unknown", "unknown_op"],
    ]
    assert f"prompt_tokens={len(PROMPT.encode())} cached_tokens=0 completion_tokens=3" in lines[0]
    assert "secret" not in daemon.log()


def test_a_json_log_has_the_values_as_members_and_prompts_if_asked(serve):
    daemon = serve("--log-format", "json", "--log-prompts")
    client = daemon.connect()
    client.ask("generate", prompt=PROMPT, max_tokens=2, n=3, ignore_eos=True)
    client.ask("status")
    *_, listening, request = map(json.loads, daemon.log().splitlines())
    assert listening["message"] == f"Listening on {daemon.addresses()[0]}"
    assert (request["level"], request["op"], request["outcome"]) == ("info", "generate", "ok")
    assert (request["prompt"], request["completion_tokens"]) == (PROMPT, 6)
    assert abs(datetime.now(UTC) - datetime.fromisoformat(request["time"])).total_seconds() < 1000


def test_a_log_that_nobody_reads_does_not_stop_the_daemon(serve, tmp_path):
    reader, writer = os.pipe()
    redirect = ["bash", "-c", f'exec "$@" 2>&{writer}', "bash"]
    flags = ("--listen", f"unix:{tmp_path}/s", "--log-prompts")
    daemon = serve(*flags, launcher=redirect, descriptors=[writer])
    os.close(writer)
    with open(reader, "rb") as log:
        assert any(b"Listening on" in line for line in log)
        client = Client(f"unix:{tmp_path}/s")
        daemon.clients.append(client)
        for _ in range(100):  # Each line has 6 kB.
            client.ask("generate", prompt="\1" * 1000, max_tokens=0)
        seen = b""
        while b"messages were dropped" not in seen:
            client.ask("tokenize", text="")
            seen += log.read1(1 << 16)


def test_a_failure_to_start_is_in_the_logs_format(tmp_path):
    listen = ("--listen", f"unix:{tmp_path}/s")
    status, _, errors = run("serve", "--model", tmp_path, *listen, "--log-format", "json")
    assert (status, json.loads(errors)["level"]) == (1, "critical")


def test_lines_have_priorities_only_if_standard_error_is_the_journal(tmp_path):
    log = tmp_path / "log"
    log.touch()
    check = [BINARY, "serve", "--check-config", "--model", "m", "--http", "0.0.0.0:1"]
    for stream in [f"{log.stat().st_dev}:{log.stat().st_ino}", "1:1"]:
        for flags in (["--allow-keyless"], []):
            with log.open("a") as errors:
                subprocess.run(check + flags, stderr=errors, env=environment(JOURNAL_STREAM=stream))
    starts = [line[:3] for line in log.read_text().splitlines()]
    assert starts[:2] == ["<4>", "<2>"]
    assert [start[0] != "<" for start in starts[2:]] == [True, True]


def test_the_metrics_count_both_protocols_and_satisfy_promtool(serve):
    name = 'a"b\\c\nd'
    daemon = serve("--http", "127.0.0.1:0", "--served-name", name)
    client, url = daemon.connect(), daemon.addresses(2)[1]
    request = {"prompt": "y" * 40, "max_tokens": 5, "ignore_eos": True}
    client.ask("generate", **request)
    assert fetch(url, "/v1/completions", request | {"model": name})[0] == 200
    client.error("score", prompt="y" * 2000)
    assert fetch(url, "/v1/completions", {"model": name, "prompt": "y" * 2000})[0] == 400
    client.error("made_up")
    client.wait_until_idle()

    _, text = fetch(url, "/metrics")
    samples = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    values = {series.removeprefix("coild_"): float(value) for series, value in samples}
    expected = {
        'requests_total{op="generate",protocol="socket"}': 1,
        'requests_total{op="completions",protocol="http"}': 2,
        'errors_total{code="context_exceeded"}': 2,
        'errors_total{code="unknown_op"}': 1,
        'errors_total{code="overloaded"}': 0,
        "prompt_tokens_total": 80,
        "cached_tokens_total": 32,  # Two whole blocks of the second prompt.
        "generated_tokens_total": 10,
        "first_token_seconds_count": 2,
        "token_gap_seconds_count": 8,
        'kv_blocks{state="used"}': 0,
        'kv_blocks{state="cached"}': 2,
        "tasks_running": 0,
    }
    assert {series: values[series] for series in expected} == expected
    assert values["cycle_rows_sum"] >= 40 + 8 + 2 * 4 and values["cycle_rows_count"] >= 10
    assert "made_up" not in text
    assert r'model="a\"b\\c\nd"' in text

    lint = subprocess.run(
        ["promtool", "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")
    manual = (ROOT / "docs" / "operating.md").read_text()
    assert [name for name in re.findall(r"# TYPE (\S+)", text) if f"`{name}`" not in manual] == []


def test_the_usage_of_the_kv_cache_is_a_share(serve, device):
    daemon = serve("--http", "127.0.0.1:0")
    client, url = daemon.connect(), daemon.addresses(2)[1]
    with device.held():
        client.send(op="generate", id=1, prompt=[1] * 40, max_tokens=1)
        wait_until(lambda: client.ask("status")["cycles_queued"] > 0)
        blocks = client.ask("status")["cache"]["blocks"]
        _, text = fetch(url, "/metrics")
    share = text.split("\ncoild_kv_usage_ratio ")[1].split()[0]
    assert round(float(share) * blocks) == 3
