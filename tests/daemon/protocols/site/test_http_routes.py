"""The small routes, keys and origins."""

import re
import subprocess

import openai
import pytest
from tiny_model import CONTEXT, END, VOCABULARY
from web import Web

PROMPT = {"prompt": "x", "max_tokens": 1}
FRIEND = "https://friend.example"


@pytest.fixture(scope="module")
def guarded(launch, tmp_path_factory):
    keys = tmp_path_factory.mktemp("keys") / "keys"
    keys.write_text("sesame\n")
    daemon = launch("--api-key-file", keys, "--cors-origins", FRIEND)
    yield Web(daemon)
    daemon.close()


def test_the_model_is_listed_and_found_by_its_name(web):
    models = web.openai().models
    (listed,) = models.list()
    assert (listed.id, listed.root, listed.max_model_len) == ("org/tiny", "org/tiny", CONTEXT)
    assert models.retrieve("org/tiny").id == "org/tiny"
    for path in ("/v1/models/org/tiny", "/v1/models/org%2ftiny?x=1"):
        assert web.ask("GET", path).json()["id"] == "org/tiny"
    for path in ("/v1/models/other", "/v1/models/%ff%0a%", "/v1/models/"):
        assert web.ask("GET", path).error() == (404, "not_found")


def test_the_tokenizer_answers_in_vllms_shapes(web):
    end = web.ask("GET", "/tokenizer_info").json()["eos_token"]
    body = {"prompt": "abc é" + end, "add_special_tokens": False}
    tokens = [257, 32, 0xC3, 0xA9, END]
    expected = {"tokens": tokens, "count": 5, "max_model_len": CONTEXT}
    assert web.ask("POST", "/tokenize", body).json() == expected
    assert web.ask("POST", "/detokenize", {"tokens": tokens}).json() == {"prompt": body["prompt"]}
    refused = web.ask("POST", "/detokenize", {"tokens": [VOCABULARY]})
    assert refused.error() == (400, "invalid_request")


def test_a_text_longer_than_the_context_is_tokenized(web):
    assert web.ask("POST", "/tokenize", {"prompt": "x" * 50_000}).json()["tokens"] == [120] * 50_000


def test_health_does_not_wait_for_the_engine(web, shared_device):
    with shared_device.held():
        waiting = web.start(**PROMPT)
        assert web.ask("GET", "/health").json() == {"status": "ok"}
    assert waiting.read().status == 200


def test_metrics_count_http_requests_and_pass_promtool(web):
    def errors():
        text = web.ask("GET", "/metrics").body.decode()
        return float(re.search(r'^coild_errors_total{code="not_found"} (\S+)', text, re.M)[1])

    before = errors()
    web.complete(**PROMPT)
    web.ask("GET", '/x"}%0a')
    assert errors() == before + 1
    response = web.ask("GET", "/metrics")
    assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert b'op="completions"' in response.body
    checked = subprocess.run(
        ["promtool", "check", "metrics"], input=response.body, capture_output=True, check=False
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, b"")


def test_the_openapi_document_is_whole_and_its_examples_work(web):
    response = web.ask("GET", "/openapi.json")
    document = response.json()
    for kind, name in re.findall(r'"#/components/(\w+)/(\w+)"', response.body.decode()):
        assert name in document["components"][kind]
    stored = web.ask("POST", "/v1/responses", {"input": "x", "max_output_tokens": 1}).json()["id"]
    for path, methods in document["paths"].items():
        method, operation = next(iter(methods.items()))
        content = operation.get("requestBody", {}).get("content", {})
        body = content.get("application/json", {}).get("example")
        answer = web.ask(method.upper(), path.format(model="org/tiny", id=stored), body)
        if path.endswith("/rerank"):  # The request is read, and then meets the wrong kind of model.
            assert b"takes a cross-encoder" in answer.body
        else:
            assert answer.status == 200, path
    request = document["components"]["schemas"]["CompletionRequest"]
    assert request["required"] == ["prompt"]
    assert request["properties"]["n"]["anyOf"][0]["maximum"] == 128


def test_the_page_needs_nothing_from_elsewhere(web):
    page = web.ask("GET", "/")
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    links = set(re.findall(r'(?:src|href)="([^"]*)"', page.body.decode())) - {"data:,"}
    assert {"page.js", "page.css"} <= links
    assert all(web.ask("GET", "/" + link).status == 200 for link in links)


def test_a_wrong_path_or_method_is_explained(web):
    assert web.ask("GET", "/v1/nothing").error() == (404, "not_found")
    response = web.ask("GET", "/v1/completions")
    assert response.error() == (405, "method_not_allowed")
    assert response.headers["Allow"] == "POST, OPTIONS"


def test_all_but_health_and_the_static_files_needs_a_key(guarded):
    document = guarded.ask("GET", "/openapi.json").json()
    for path, methods in document["paths"].items():
        response = guarded.ask(next(iter(methods)).upper(), path)
        assert response.status == (200 if path == "/health" else 401), path
    assert guarded.ask("GET", "/").status == 200


@pytest.mark.parametrize("header", ["Bearer", "Bearer sesam", "Bearer sesame1", "sesame"])
def test_a_wrong_key_is_refused(guarded, header):
    response = guarded.ask("POST", "/v1/completions", PROMPT, Authorization=header)
    assert response.error() == (401, "unauthorized")
    assert response.headers["WWW-Authenticate"] == "Bearer"


def test_the_right_key_is_taken_and_never_logged(guarded):
    assert guarded.openai("sesame").completions.create(model="org/tiny", **PROMPT).choices
    assert guarded.ask("GET", "/status", Authorization="bearer  sesame").status == 200
    with pytest.raises(openai.AuthenticationError):
        guarded.openai("wrong").models.list()
    assert "sesam" not in guarded.daemon.log()


@pytest.mark.parametrize(
    ("origin", "host", "status"),
    [
        ("http://localhost:80", "localhost:80", 200),
        ("http://127.0.0.1:80", "127.0.0.1:80", 200),
        ("https://[::1]", "[::1]", 200),
        ("http://localhost:81", "localhost:80", 403),
        ("null", "localhost", 403),
        (FRIEND, "localhost", 403),
        # Whoever owns this name may have pointed it at the visitor's machine.
        ("http://rebound.example", "rebound.example", 403),
    ],
)
def test_by_default_only_the_daemons_own_page_may_call(web, origin, host, status):
    response = web.ask("POST", "/v1/completions", PROMPT, Origin=origin, Host=host)
    assert response.status == status
    assert "Access-Control-Allow-Origin" not in response.headers


def test_a_name_that_starts_like_an_address_is_none(web):
    headers = {"Origin": "http://127.0.0.1.rebound.example", "Sec_Fetch_Site": "same-origin"}
    assert web.ask("POST", "/v1/completions", PROMPT, **headers).error() == (403, "forbidden")


def test_without_keys_only_allowed_names_are_answered(serve_web):
    web = serve_web("--allowed-hosts", "LLM.example", "--cors-origins", FRIEND + ":8443")
    for host in ("10.0.0.1:80", "[::1]:80", "coild:8080", "llm.EXAMPLE:80", "friend.example"):
        assert web.ask("GET", "/status", Host=host).status == 200, host
    for host in ("rebound.example", "llm.example.org", "1.2.3.4.example", "localhost.example:80"):
        assert web.ask("GET", "/status", Host=host).error() == (403, "forbidden"), host
    assert web.ask("GET", "/health", Host="rebound.example").status == 200


def test_with_keys_the_own_page_may_have_any_name(guarded):
    headers = {"Origin": "https://llm.example", "Authorization": "Bearer sesame"}
    assert guarded.ask("GET", "/status", Host="llm.example", **headers).status == 200
    assert guarded.ask("GET", "/status", Sec_Fetch_Site="same-origin", **headers).status == 200
    assert guarded.ask("GET", "/status", **headers).error() == (403, "forbidden")


def test_a_listed_origin_may_call_and_read_errors(guarded):
    preflight = guarded.ask("OPTIONS", "/v1/completions", Origin=FRIEND)
    assert preflight.status == 204
    assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
    refused = guarded.ask("POST", "/v1/completions", PROMPT, Origin=FRIEND)
    assert refused.status == 401
    for response in (preflight, refused):
        assert response.headers["Access-Control-Allow-Origin"] == FRIEND
    assert guarded.ask("OPTIONS", "/v1/completions", Origin=FRIEND + ".org").status == 403
