"""`coild batch`."""

import json
import subprocess

import pytest
from harness import BINARY, environment, run, wait_until
from tiny_model import decode
from web import greedy


def line(custom_id, url="/v1/completions", **body):
    usual = {"prompt": "ab", "max_tokens": 3, "temperature": 0}
    request = {"custom_id": custom_id, "method": "POST", "url": url, "body": usual | body}
    return json.dumps(request)


def results(path):
    return [json.loads(text) for text in path.read_text().splitlines()]


@pytest.fixture
def batch(model, tmp_path):
    def start(lines, *flags, ending="\n", encoding="utf-8", **variables):
        (tmp_path / "in").write_bytes(ending.join(lines).encode(encoding))
        return run(
            "batch", tmp_path / "in", tmp_path / "out", *flags, COILD_MODEL=str(model), **variables
        )

    return start


def test_each_line_gets_a_result_or_an_error(batch, reference, tmp_path):
    lines = [
        line("good", prompt=[1, 2]),
        "",
        "{not json",
        line("good"),
        line("route", url="/v1/images"),
        line("streamed", stream=True),
        line("refused", temperature=-1),
        line("no model", model="other"),
        json.dumps({"url": "/v1/completions"}),
        line("embedded", url="/v1/embeddings", input="ab"),
    ]
    status, output, errors = batch(lines, ending="\r\n", encoding="utf-8-sig")
    assert (status, output) == (
        0,
        "9 requests are done, 0 of them before this run; 7 have an error.\n",
    ), errors
    by_line = {int(one["id"].removeprefix("batch_req_")): one for one in results(tmp_path / "out")}
    assert {
        number: (
            one["custom_id"],
            (one["response"] or {}).get("status_code"),
            (one["error"] or {}).get("code"),
        )
        for number, one in by_line.items()
    } == {
        1: ("good", 200, None),
        3: (None, None, "invalid_json"),
        4: (None, None, "duplicate_id"),
        5: ("route", None, "invalid_request"),
        6: ("streamed", None, "invalid_request"),
        7: ("refused", 400, "invalid_request"),
        8: ("no model", 404, "not_found"),
        9: (None, None, "invalid_request"),
        10: ("embedded", 200, None),
    }
    assert by_line[1]["response"]["body"]["choices"][0]["text"] == decode(
        greedy(reference, [1, 2], 3)
    )
    before = (tmp_path / "out").read_bytes()
    assert "9 of them before" in batch(lines)[1]
    assert (tmp_path / "out").read_bytes() == before


def test_lines_that_start_alike_run_together(batch, tmp_path):
    lines = [line(str(i), prompt="xyz"[i % 3] * 200 + str(i)) for i in range(12)]
    # The cache holds one such prompt, so in the file's order none would find its start there.
    assert batch(lines, "--parallel", 1, "--context", 256, "--kv-memory", "128K")[0] == 0
    usages = [one["response"]["body"]["usage"] for one in results(tmp_path / "out")]
    assert [usage["prompt_tokens_details"]["cached_tokens"] for usage in usages] == [
        0,
        192,
        192,
        192,
    ] * 3


def test_after_a_kill_nothing_is_lost_or_done_twice(batch, model, tmp_path):
    lines = [line(str(i), prompt=[i % 250], max_tokens=100, ignore_eos=True) for i in range(150)]
    (tmp_path / "in").write_text("\n".join(lines))
    out = tmp_path / "out"
    command = [BINARY, "batch", tmp_path / "in", out, "--model", model, "--parallel", "2"]
    with subprocess.Popen(command, env=environment()) as job:
        wait_until(lambda: out.exists() and out.stat().st_size > 0)
        job.kill()
    kept = out.read_bytes()[: out.read_bytes().rfind(b"\n") + 1]
    assert 0 < kept.count(b"\n") < 150
    out.write_bytes(kept + kept[:40])
    assert batch(lines[::-1])[0] == 0
    assert out.read_bytes().startswith(kept)
    assert sorted(int(one["custom_id"]) for one in results(out)) == list(range(150))


def test_a_daemon_that_is_busy_or_refuses_the_key_loses_no_line(batch, serve, tmp_path):
    (tmp_path / "keys").write_text("a-key-of-some-length\n")
    flags = (
        "--http",
        "127.0.0.1:0",
        "--api-key-file",
        tmp_path / "keys",
        "--max-tasks",
        1,
        "--max-queue",
        1,
    )
    url = serve(*flags).addresses(2)[1]
    lines = [line(str(i), max_tokens=50, ignore_eos=True) for i in range(5)]
    status, _, errors = batch(lines, "--url", url)
    assert (status, "needs an API key" in errors, results(tmp_path / "out")) == (1, True, [])
    assert (
        "5 requests are done"
        in batch(lines, "--url", url + "/v1", COILD_API_KEY="a-key-of-some-length")[1]
    )
    assert [one["response"]["status_code"] for one in results(tmp_path / "out")] == [200] * 5


@pytest.mark.parametrize(
    "content", ["My notes", "My notes\n", '{"id":"batch_req_1","custom_id":"other"}\n']
)
def test_an_output_that_holds_something_else_is_left_alone(batch, content, tmp_path):
    (tmp_path / "out").write_text(content)
    status, _, errors = batch([line("a")])
    assert (status, "something other" in errors) == (1, True)
    assert (tmp_path / "out").read_text() == content


def test_a_job_without_a_daemon_answers_the_responses_route(batch, tmp_path):
    (tmp_path / "template").write_text("{{ messages[0].content }}")
    lines = [line("one", url="/v1/responses", prompt=None, input="ab")]
    status, _, errors = batch(lines, "--chat-template", tmp_path / "template")
    assert status == 0, errors
    (result,) = results(tmp_path / "out")
    assert result["error"] is None
    assert result["response"]["body"]["object"] == "response"
