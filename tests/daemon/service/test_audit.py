"""Tracing damage with the audit, and mending it with the scrub."""

import json

from harness import fetch, run, wait_until

PROMPT = "Twenty tokens of it."
REQUEST = {"prompt": PROMPT, "seed": 1, "max_tokens": 5, "ignore_eos": True, "logprobs": 0}
ROWS = 20 + 5 - 1  # The last token is never read.
GAIN = "h.1.ln_2.weight"


def test_audits_of_a_local_command_and_a_busy_daemon_agree(daemon, client, model, tmp_path):
    flags = ("--seed", 1, "--max-tokens", 5, "--ignore-eos", "--max-rows", 7, PROMPT)
    assert run("generate", "--model", model, "--audit", tmp_path / "local", *flags)[0] == 0

    connect = ("--connect", daemon.addresses()[0])
    assert json.loads(run("audit", "on", tmp_path / "served", *connect)[1])["auditing"]
    assert client.error("audit", action="on", file=str(tmp_path / "second"))
    assert client.ask("status")["auditing"]
    client.send(op="generate", cache_salt="audit", **REQUEST | {"prompt": "z" * 20})
    client.send(op="generate", cache_salt="audit", **REQUEST)
    client.read_all(2)
    ended = json.loads(run("audit", "off", *connect)[1])
    assert ended.pop("model") == "tiny"
    assert ended == {"auditing": False, "rows": 2 * ROWS, "dropped_rows": 0, "non_finite": 0}

    status, output, _ = run("audit", "diff", tmp_path / "local", tmp_path / "served")
    assert (status, f"Compared {ROWS} rows" in output) == (0, True), output


def test_a_flipped_bit_is_traced_to_its_step_and_then_to_its_tensor(serve, reference, tmp_path):
    daemon = serve()
    client = daemon.connect()

    def audit(name, request=REQUEST, **options):
        client.ask("audit", action="on", file=str(tmp_path / name), **options)
        client.ask("generate", cache_salt=name, **request)
        client.ask("audit", action="off")
        return tmp_path / name

    narrow = {"steps": "layer1.*", "buffers": ["activations", "weights"]}
    sound, sound_narrow = audit("a"), audit("b", **narrow)
    status, _, errors = run("audit", "diff", sound, audit("c", REQUEST | {"prompt": "other"}))
    assert (status, "nothing to compare" in errors) == (1, True)

    daemon.flip_bit(reference.weights[GAIN].astype("<f4").tobytes())
    status, output, _ = run("audit", "diff", sound, audit("d"))
    assert (status, "after step layer1.feed_forward_norm" in output) == (1, True), output
    assert "Same input, different output" in output
    _, output, _ = run("audit", "diff", sound_narrow, audit("e", **narrow))
    assert f"in {GAIN}, before step" in output and "Changed between steps" in output


def test_the_scrub_restores_a_tensor_and_counts_it(serve, reference):
    daemon = serve("--scrub-interval-ms", 20, "--http", "127.0.0.1:0")
    client = daemon.connect()
    expected = client.ask("generate", **REQUEST)["logprobs"]
    wait_until(lambda: client.ask("status")["totals"]["scrubs"] > 1)
    assert client.ask("status")["totals"]["restored_tensors"] == 0

    daemon.flip_bit(reference.weights[GAIN].astype("<f4").tobytes())
    wait_until(lambda: client.ask("status")["totals"]["restored_tensors"])
    again = client.ask("generate", **REQUEST)
    assert (again["logprobs"], again["usage"]["cached_tokens"]) == (expected, 0)
    assert "\ncoild_restored_tensors_total 1\n" in fetch(daemon.addresses(2)[1], "/metrics")[1]
    assert GAIN in daemon.log()


def test_a_restart_keeps_the_last_runs_audit(serve, tmp_path):
    (tmp_path / "log").write_text("earlier")
    assert serve("--audit", tmp_path / "log").connect().ask("status")["auditing"]
    assert ((tmp_path / "log").read_text(), (tmp_path / "log.1").exists()) == ("earlier", True)


def test_a_full_log_is_reported_and_serving_goes_on(client, tmp_path):
    client.ask("audit", action="on", file=str(tmp_path / "log"), max_bytes="16K")
    client.ask("score", prompt="y" * 500)
    ended = client.ask("audit", action="off")
    assert ended["dropped_rows"] > 0 and "problem" in ended
    assert (tmp_path / "log").stat().st_size <= 16 * 1024


def test_a_bad_audit_is_refused_and_overwrites_nothing(client, tmp_path):
    precious, new = tmp_path / "precious", str(tmp_path / "new")
    precious.write_text("precious")
    for fields in [
        {"action": "on"},
        {"file": new},
        {"action": "on", "file": str(precious)},
        {"action": "on", "file": new, "steps": "no such step"},
        {"action": "on", "file": new, "buffers": "all"},
    ]:
        assert client.error("audit", **fields)["code"] == "invalid_request"
    assert not client.ask("audit", action="off")["auditing"]
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(precious, "precious")]
    status, _, errors = run("audit", "diff", precious, precious)
    assert (status, str(precious) in errors) == (1, True)
    assert run("audit", "diff", precious)[0] == run("audit", "start")[0] == 2
