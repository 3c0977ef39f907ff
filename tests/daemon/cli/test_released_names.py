"""Every name that a release has published still exists.

released_names.json lists the names of version 0.1.0, as its binary and its manual gave them. A
release adds to the lists, and nothing ever leaves them. With COILD_TEST_BINARY set to the released
binary, these tests check the lists themselves.
"""

import json
import re
from pathlib import Path

import pytest
from harness import ROOT, Daemon, fetch, run

RELEASED = json.loads(Path(__file__).with_name("released_names.json").read_text())

DETAIL = {"logprobs": 1, "entropy": True, "labels": [5]}
SHORT = {"max_tokens": 2, "ignore_eos": True}
USAGE = {"stream": True, "stream_options": {"include_usage": True}}
ASK = {"messages": [{"role": "user", "content": "hi"}]}
CHAT = ASK | SHORT | {"logprobs": True, "top_logprobs": 1}
CALL = ASK | {
    "tools": [{"type": "function", "function": {"name": "clock"}}],
    "tool_choice": "required",
    "seed": 1,
}

# Requests whose replies, together, have every field. A body of None is a GET.
SOCKET_REQUESTS = {
    "generate": [DETAIL | SHORT | {"prompt": [1, 2], "n": 2, "score_prompt": True}],
    "score": [DETAIL | {"prompt": [1, 2]}],
    "embed": [{"prompt": "a"}],
    "tokenize": [{"text": "a"}, {"text": 1}],
    "detokenize": [{"tokens": [1]}],
    "cancel": [{"target": 1}],
    "status": [{}],
    "update": [{"revert": True}],
    "audit": [{"action": "on", "file": "{folder}/audit"}, {"action": "off"}],
}
HTTP_REQUESTS = {
    "/v1/completions": [
        SHORT | {"prompt": "a", "logprobs": 0},
        SHORT | {"prompt": ["a", "b"]},
        SHORT | USAGE | {"prompt": "a"},
        {"prompt": 1},
    ],
    "/v1/chat/completions": [CHAT, CHAT | USAGE, CALL, CALL | USAGE],
    "/v1/embeddings": [{"input": "a"}],
    "/v1/models": [None],
    "/v1/models/tiny": [None],
    "/tokenize": [{"prompt": "a"}],
    "/detokenize": [{"tokens": [1]}],
    "/tokenizer_info": [None],
    "/health": [None],
    "/status": [None],
}


@pytest.fixture(scope="module")
def served(model):
    template = ROOT / "tests" / "harness" / "templates" / "tagged.jinja"
    flags = ("--served-name", "tiny", "--http", "127.0.0.1:0", "--chat-template", template)
    daemon = Daemon("--model", model, *flags)
    yield daemon
    daemon.close()


def url_of(daemon):
    return daemon.addresses(2)[1]


def field_names(value, prefix=""):
    """Every member at any depth, as a path such as usage.prompt_tokens. Lists add nothing to it."""
    if isinstance(value, list):
        return {name for item in value for name in field_names(item, prefix)}
    if not isinstance(value, dict):
        return set()
    nested = (field_names(item, f"{prefix}{name}.") for name, item in value.items())
    return {prefix + name for name in value}.union(*nested)


def flags_of(command):
    status, text, _ = run(*command.split()[1:], "--help")
    assert status == 0
    return set(re.findall(r"^ +(?:-\w, *)?(--[\w-]+)", text, re.MULTILINE))


def config_keys():
    return set(json.loads(run("describe", "schema")[1])["properties"])


def socket_reply_fields(daemon, op):
    client = daemon.connect()
    text = json.dumps(SOCKET_REQUESTS[op]).replace("{folder}", str(daemon.folder))
    return field_names([client.replies(op=op, **fields) for fields in json.loads(text)])


def http_reply_fields(daemon, path):
    texts = [fetch(url_of(daemon), path, body)[1] for body in HTTP_REQUESTS[path]]
    documents = re.findall(r"^(?:data: )?(\{.*)$", "\n".join(texts), re.MULTILINE)
    return field_names([json.loads(document) for document in documents])


def http_options(daemon, schema):
    document = json.loads(fetch(url_of(daemon), "/openapi.json")[1])
    return set(document["components"]["schemas"][schema]["properties"])


def metrics(daemon):
    """Gives the metrics with their types and labels, and the error codes."""
    daemon.connect().ask("status")  # The series of requests begin with the first one.
    text = fetch(url_of(daemon), "/metrics")[1]
    names = set(re.findall(r"^# TYPE (.*)$", text, re.MULTILINE))
    for sample, labels in re.findall(r"^(\w+)\{(.*)\}", text, re.MULTILINE):
        names |= {f"{sample}{{{label}}}" for label in re.findall(r'(\w+)="', labels)}
    return names, set(re.findall(r'^coild_errors_total\{code="(\w+)"', text, re.MULTILINE))


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_a_command_has_its_flags(command):
    assert set(RELEASED["flags"][command]) <= flags_of(command)


def test_the_config_has_its_keys():
    assert set(RELEASED["config_keys"]) <= config_keys()


@pytest.mark.parametrize("op", RELEASED["socket_options"])
def test_an_op_takes_its_options(served, op):
    client = served.connect()
    known = dict.fromkeys(RELEASED["socket_options"][op])
    error = client.replies(op=op, **known)[-1].get("error", {})
    assert error.get("code") not in ("unknown_op", "unknown_field"), error
    assert client.error(op, never_released=None)["code"] == "unknown_field"


@pytest.mark.parametrize("op", RELEASED["socket_replies"])
def test_an_op_gives_its_reply_fields(served, op):
    assert set(RELEASED["socket_replies"][op]) <= socket_reply_fields(served, op)


@pytest.mark.parametrize("route", RELEASED["routes"])
def test_a_route_answers(served, route):
    method, path = route.split()
    body = HTTP_REQUESTS[path][0] if method == "POST" else None
    assert fetch(url_of(served), path, body)[0] == 200


@pytest.mark.parametrize("schema", RELEASED["http_options"])
def test_a_route_takes_its_options(served, schema):
    assert set(RELEASED["http_options"][schema]) <= http_options(served, schema)


@pytest.mark.parametrize("path", RELEASED["http_replies"])
def test_a_route_gives_its_reply_fields(served, path):
    assert set(RELEASED["http_replies"][path]) <= http_reply_fields(served, path)


def test_the_metrics_and_the_error_codes_have_their_names(served):
    names, codes = metrics(served)
    assert set(RELEASED["metrics"]) <= names
    assert set(RELEASED["error_codes"]) <= codes
