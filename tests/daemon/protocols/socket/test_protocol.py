"""Lines, ids, and what a bad request is told."""

import json
import socket

import pytest
from harness import ENDLESS, join
from tiny_model import CONTEXT, VOCABULARY

OPTIONAL = [
    *("max_tokens", "min_tokens", "n", "stream", "score_prompt", "temperature", "top_k", "top_p"),
    *("min_p", "repetition_penalty", "presence_penalty", "frequency_penalty", "logit_bias"),
    *("bad_words", "stop", "stop_tokens", "ignore_eos", "logprobs", "top_logprobs", "entropy"),
    *("labels", "cache_salt", "timeout_ms", "id"),
]


@pytest.mark.parametrize("id_", [0, -3, 2**63, 1.5, "", 'a "b"\n\u2028é', None])
def test_an_id_is_echoed(client, id_):
    assert client.ask("tokenize", id=id_, text="x")["id"] == id_


def test_unix_and_tcp_give_the_same_result(daemon):
    request = {"prompt": "x", "max_tokens": 8, "seed": 1, "logprobs": 0}
    unix, tcp = (daemon.connect(index).ask("generate", **request) for index in (0, 1))
    assert (unix["tokens"], unix["logprobs"]) == (tcp["tokens"], tcp["logprobs"])


@pytest.mark.parametrize("index", [0, 1], ids=["unix", "tcp"])
def test_a_client_that_closes_its_sending_side_gets_its_replies(daemon, index):
    client = daemon.connect(index)
    client.socket.sendall(
        b'\xef\xbb\xbf{"id":1,"op":"status"}\r\n\r\n  \n\n'
        b'{"id":2,"op":"generate","prompt":"x","max_tokens":50,"ignore_eos":true}'
    )
    client.socket.shutdown(socket.SHUT_WR)
    status, generated = (json.loads(line) for line in client.lines.readlines())
    assert (status["id"], status["model"]) == (1, "tiny")
    assert (generated["id"], len(generated["tokens"])) == (2, 50)


@pytest.mark.parametrize(
    "line",
    [
        b"hello",
        b'{"id":1,"op":"status"',
        b'{"op":"status"} 1',
        b'{"op":"status"}\0x',
        b'{"op":"tokenize","text":"\xff"}',
        b'{"op":"tokenize","text":"\\ud800"}',
        b'{"op":"generate","prompt":"x","temperature":1e999}',
        b'{"op":"generate","prompt":"x","temperature":NaN}',
    ],
)
def test_a_line_that_is_not_json_is_refused_and_the_connection_goes_on(client, line):
    client.socket.sendall(line + b"\n")
    reply = client.read()
    assert (reply["id"], reply["done"], reply["error"]["code"]) == (None, True, "invalid_json")
    assert client.ask("status")["model"] == "tiny"


@pytest.mark.parametrize(
    ("request_", "code", "words"),
    [
        ([1], "invalid_request", "must be an object"),
        ({}, "invalid_request", '"op" is missing'),
        ({"op": "genrate"}, "unknown_op", '"genrate". Did you mean "generate"?'),
        ({"op": "status", "id": [1]}, "invalid_request", '"id" must be'),
        ({"op": "status", "verbose": True}, "unknown_field", '"verbose"'),
        ({"op": "generate"}, "invalid_request", '"prompt" is missing'),
        ({"op": "score", "promt": "x"}, "unknown_field", 'Did you mean "prompt"?'),
        ({"op": "score", "prompt": [1], "score_from": 2}, "invalid_request", "score_from"),
        ({"op": "detokenize", "tokens": [VOCABULARY]}, "invalid_request", str(VOCABULARY)),
        ({"op": "cancel"}, "invalid_request", '"target" is missing'),
    ],
)
def test_a_malformed_request_is_told_what_is_wrong(client, request_, code, words):
    client.socket.sendall(json.dumps(request_).encode() + b"\n")
    error = client.read()["error"]
    assert error["code"] == code
    assert words in error["message"]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("prompt", 5),
        ("prompt", ["a"]),
        ("prompt", [-1]),
        ("prompt", [VOCABULARY]),
        ("prompt", [2**32 + 1]),
        ("max_tokens", -1),
        ("max_tokens", "5"),
        ("max_tokens", 1.5),
        ("min_tokens", 3),
        ("temperature", -0.1),
        ("top_p", 1.1),
        ("stream", 1),
        ("n", 0),
        ("n", 129),
        ("logprobs", 21),
        ("seed", 2**64),
        ("logit_bias", {"-1": 1}),
        ("logit_bias", {str(VOCABULARY): 1}),
        ("logit_bias", {"x": 1}),
        ("logit_bias", {"1": 101}),
        ("stop", [""]),
        ("stop", ["x"] * 65),
        ("stop_tokens", [-1]),
        ("stop_tokens", [[1, VOCABULARY]]),
        ("stop_tokens", [[]]),
        ("stop_tokens", [[1] * 1024]),
        ("bad_words", [[VOCABULARY]]),
        ("bad_words", ["x" * 200] * 3),
        ("labels", ["xy"]),
        ("labels", [VOCABULARY]),
        ("labels", [1] * 17),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_option_is_named_and_its_neighbours_are_unchanged(client, field, value):
    good = {"op": "generate", "prompt": "x", "max_tokens": 2, "seed": 1, "logprobs": 0}
    alone = join(client.replies(**good))
    client.send(id="good", **good)
    client.send(id="bad", **good | {field: value})
    replies = {reply["id"]: reply for reply in client.read_all(2)}
    error = replies["bad"]["error"]
    assert (error["code"], error["field"]) == ("invalid_request", field)
    assert f'"{field}"' in error["message"]
    assert replies["good"]["logprobs"] == alone["logprobs"]


def test_null_is_the_same_as_leaving_a_field_out(client):
    request = {"prompt": [1] * (CONTEXT - 5), "seed": 1}
    plain = client.ask("generate", **request)
    nulls = client.ask("generate", **request, **dict.fromkeys(OPTIONAL))
    assert (nulls.keys(), nulls["tokens"]) == (plain.keys(), plain["tokens"])


def test_an_id_in_flight_cannot_be_used_again_until_it_has_ended(client, shared_device):
    with shared_device.held():
        client.send(id=7, op="generate", prompt="x", max_tokens=1)
        error = client.error("status", id=7)
        assert error["code"] == "duplicate_id"
        assert "7" in error["message"]
        assert client.ask("status", id="7")["id"] == "7"
    assert len(client.read()["tokens"]) == 1
    assert client.ask("status", id=7)["id"] == 7


def test_status_is_answered_while_a_generation_runs(client):
    client.send(id="long", stream=True, **ENDLESS)
    assert client.read()["id"] == "long"
    status = client.replies(id="status", op="status")[-1]
    assert status["id"] == "status"
    assert status["tasks"]["running"] > 0
    assert status["cache"]["blocks_used"] > 0


def test_status_describes_the_daemon(client):
    status = client.ask("status")
    reply = client.ask("generate", prompt="x", max_tokens=1)
    assert (status["context"], status["vocabulary"]) == (CONTEXT, VOCABULARY)
    assert status["depth"] > 1
    assert status["limits"]["max_tasks"] == 8
    assert status["limits"]["max_line_bytes"] == 8 * 2**20
    assert status["fingerprint"] == reply["fingerprint"] != ""
    assert status["weights_version"] == reply["weights_version"] != ""


def test_cancel_ends_a_generation_with_what_it_has(client):
    client.send(id="long", stream=True, **ENDLESS)
    replies = [client.read()]
    client.send(id="cancel", op="cancel", target="long")
    replies += client.read_all(2)
    assert {"id": "cancel", "done": True, "cancelled": True} in replies
    pieces = [reply for reply in replies if reply["id"] == "long"]
    reasons = {piece["index"]: piece.get("finish_reason") for piece in pieces}
    assert (len(reasons), reasons[127]) == (128, "cancelled")
    assert None not in reasons.values()
    assert pieces[-1]["usage"]["completion_tokens"] == sum(len(p["tokens"]) for p in pieces)
    assert client.ask("cancel", target="long")["cancelled"] is False


def test_cancel_ends_a_score_with_an_error(client, shared_device):
    with shared_device.held():
        client.send(id=1, op="score", prompt="some text")
        assert client.ask("cancel", target=1)["cancelled"]
        assert client.read()["error"]["code"] == "cancelled"


def test_cancel_does_not_reach_another_connection(daemon, client, shared_device):
    with shared_device.held():
        client.send(id=1, op="generate", prompt="x", max_tokens=2, ignore_eos=True)
        assert client.tasks() == 1
        assert daemon.connect().ask("cancel", target=1)["cancelled"] is False
    assert client.read()["finish_reason"] == "length"


def test_text_survives_tokenizing_and_its_reply_stays_on_one_line(client):
    text = 'abc a"\\\0\x1f\n\r\x85\u2028\u2029é🐱'
    tokens = client.ask("tokenize", text=text)["tokens"]
    assert tokens == [257, 258, *text[5:].encode()]
    client.send(op="detokenize", tokens=tokens)
    (line,) = client.lines.readline().decode().splitlines()
    assert json.loads(line)["text"] == text


def test_a_large_text_is_tokenized_whole(client):
    tokens = client.ask("tokenize", text="abc." * 20_000)["tokens"]
    assert tokens == [257, ord(".")] * 20_000
    assert client.ask("detokenize", tokens=tokens)["text"] == "abc." * 20_000
    assert client.error("detokenize", tokens=[*tokens, -1])["field"] == "tokens"
