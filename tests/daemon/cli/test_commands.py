"""The commands other than `serve`."""

import json
import os
import pty
import random
import re
import subprocess

import numpy as np
import pytest
from harness import BINARY, environment, run
from pytest import approx
from tiny_model import with_sentencepiece

GREEDY = ["--max-tokens", 10, "--temperature", 0, "--ignore-eos"]
WORDS = random.Random(1).choices(["the", "dog", "runs.", "über", "\n"], k=150)
TEXT = " ".join(WORDS) + " end"


@pytest.fixture
def connect(daemon):
    return ["--connect", daemon.addresses()[0]]


def output_of(*arguments, **options):
    status, output, errors = run(*arguments, **options)
    assert status == 0, errors
    return output


def test_help_and_version_go_to_standard_output():
    assert re.fullmatch(r"coild \d+\.\d+\.\d+\n", output_of("--version"))
    assert "perplexity" in output_of("--help")
    assert "--repetition-penalty" in output_of("generate", "--help")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Usage"),
        (["genrate"], 'Did you mean "generate"?'),
        (["serve"], "--model"),
        (["serve", "--modle", "x"], 'Did you mean "--model"?'),
        (["serve", "--depth"], "--depth"),
        (["serve", "--depth", "0"], "--depth must be a whole number from 1 to 64; found 0"),
        (["generate", "--top-p", "2"], "--top-p must be"),
        (["generate", "--connect", "unix:x", "--weights", "q8"], "weights"),
        (["perplexity"], "FILE"),
    ],
)
def test_bad_usage_exits_with_2(arguments, words):
    status, output, errors = run(*arguments)
    assert (status, output, words in errors) == (2, "", True), errors


def test_an_option_that_the_engine_refuses_is_bad_usage(model):
    status, _, errors = run("generate", "--model", model, "--kv-type", "f64", "x")
    assert (status, "f64" in errors) == (2, True), errors


def test_a_failure_exits_with_1(connect, tmp_path):
    for arguments, words in [
        (["generate", *connect, "x" * 1025], "1025 tokens"),
        (["status", "--connect", f"unix:{tmp_path}/s"], "coild serve"),
        (["perplexity", *connect, tmp_path / "none"], "No such file"),
        (["perplexity", *connect, tmp_path], "directory"),
        (["perplexity", *connect, "-"], "at least 2"),
    ]:
        status, output, errors = run(*arguments)
        assert (status, output, words in errors) == (1, "", True), errors


def test_generate_prints_the_same_text_locally_and_through_a_daemon(client, connect, model):
    request = {"prompt": "[a,b]", "max_tokens": 10, "temperature": 0, "ignore_eos": True}
    expected = client.ask("generate", **request)["text"] + "\n"
    assert output_of("generate", "--model", model, *GREEDY, "[a,b]") == expected
    assert output_of("generate", *connect, *GREEDY, "[a,b]") == expected
    assert output_of("generate", *connect, *GREEDY, "-", stdin=b"\xef\xbb\xbf[a,b]\r\n") == expected


def test_generates_flags_are_the_requests_options(client, connect):
    options = {"seed": 5, "presence_penalty": -0.5, "logit_bias": {"97": 99, "98": 100}}
    options |= {"stop": ["[x,y]", "aaa"], "stop_tokens": [[97, 98, 97]], "max_tokens": 50}
    expected = client.ask("generate", prompt="x", logprobs=0, **options)
    output = output_of(
        *("generate", *connect, "--json", "--seed", 5, "--presence-penalty", -0.5),
        *("--logit-bias", '{"97":99,"98":100}', "--stop", "[x,y]", "--stop", "aaa"),
        *("--stop-tokens", "[[97,98,97]]", "--max-tokens", 50, "--logprobs", 0, "x"),
    )
    for key in ("text", "logprobs", "finish_reason", "seed"):
        assert json.loads(output)[key] == expected[key]


def test_generate_prints_each_choice_under_its_index(connect):
    output = output_of("generate", *connect, "--n", 2, *GREEDY, "--logit-bias", '{"97":100}', "x")
    assert output == "[0]\naaaaaaaaaa\n[1]\naaaaaaaaaa\n"


@pytest.mark.parametrize(("window", "stride"), [(64, 64), (64, 24), (1024, 512)])
def test_perplexity_scores_each_token_in_the_first_window_that_reaches_it(
    connect, reference, tmp_path, window, stride
):
    tokens = list(TEXT.encode())
    logprobs, reached = [], 0
    for start in range(0, len(tokens), stride):
        logprobs += reference.score(tokens[start : start + window])[max(reached - start - 1, 0) :]
        reached = start + window

    (tmp_path / "text").write_text(TEXT + "\n")
    flags = [] if window == 1024 else ["--window", window, "--stride", stride]
    result = json.loads(output_of("perplexity", *connect, *flags, "--json", tmp_path / "text"))
    assert (result["tokens"], result["scored_tokens"]) == (len(tokens), len(logprobs))
    assert result["perplexity"] == approx(np.exp(-np.mean(logprobs)), rel=1e-5)


def test_perplexity_is_the_same_locally_and_for_any_editors_file(connect, model):
    clean = output_of("perplexity", *connect, "-", stdin=(TEXT + "\n").encode())
    windows = TEXT.replace("\n", "\r\n").encode("utf-8-sig")
    assert output_of("perplexity", "--model", model, "-", stdin=windows) == clean


def test_perplexity_reads_no_more_of_a_file_than_it_scores(connect, tmp_path):
    huge = tmp_path / "huge"
    huge.write_text(TEXT * 100)
    os.truncate(huge, 2**36)
    flags = ["--window", 32, "--max-windows", 3, "--json"]
    result = json.loads(output_of("perplexity", *connect, *flags, huge))
    assert (result["windows"], result["tokens"]) == (3, 64)


def test_perplexity_refuses_bad_windows_and_bad_text(connect):
    assert run("perplexity", *connect, "--window", 1025, "-")[0] == 2
    assert run("perplexity", *connect, "--window", 8, "--stride", 9, "-")[0] == 2
    assert "Line 2" in run("perplexity", *connect, "-", stdin=b"fine\ncaf\xe9 noir\n")[2]


def test_perplexity_draws_a_bar_on_a_terminal(connect, tmp_path):
    (tmp_path / "text").write_text(TEXT)
    ours, theirs = pty.openpty()
    command = [BINARY, "perplexity", *connect, tmp_path / "text"]
    output = subprocess.check_output(command, stderr=theirs, env=environment())
    os.close(theirs)
    assert re.search(rb"\[[#.]+\] \d+%  Scoring", os.read(ours, 4096))
    os.close(ours)
    assert output.startswith(b"perplexity ")


def test_status_prints_json(daemon):
    assert json.loads(output_of("status", "--connect", daemon.addresses(2)[1]))["model"] == "tiny"


def test_devices_lists_the_one_that_the_daemon_chose(client):
    (default,) = (d for d in json.loads(output_of("devices", "--json")) if d["default"])
    assert default["name"] == client.ask("status")["device"]
    assert f"{default['index']}: {default['name']} (default)" in output_of("devices")


def test_bench_prints_json(model):
    flags = ["--prompt-tokens", 16, "--decode-tokens", 4, "--repeats", 1, "--json"]
    assert json.loads(output_of("bench", "--model", model, *flags))


def test_perplexity_gives_a_long_file_one_start_token_and_one_leading_space(model, tmp_path):
    folder = with_sentencepiece(model, tmp_path / "model", "a")
    flags = ("--model", folder, "--window", 64, "--stride", 64, "--json", "-")
    _, output, errors = run("perplexity", *flags, stdin=b" ".join([b"a"] * 9000))
    assert json.loads(output or "{}").get("tokens") == 1 + 9000, errors
