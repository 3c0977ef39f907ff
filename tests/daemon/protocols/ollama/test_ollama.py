"""Ollama's API, through its own client."""

import json

import numpy as np
import ollama
import pytest
from scripted import ASK, CALL, TOOLS
from tiny_model import CONTEXT, WIDTH
from web import MODEL

TEXT = f"<think>dark</think>Wait.{CALL}"
GREEDY = {"temperature": 0, "num_predict": -1}


@pytest.fixture
def api(thinker):
    return ollama.Client(f"http://127.0.0.1:{thinker.port}")


def test_a_thought_words_and_a_call_can_be_streamed_and_sent_back(thinker, api):
    with thinker.saying(TEXT, tools=TOOLS):
        whole = api.chat(f"{MODEL}:latest", ASK, tools=TOOLS, options=GREEDY)
        parts = list(api.chat(MODEL, ASK, tools=TOOLS, options=GREEDY, stream=True))
    for replies in ([whole], parts):
        messages = [reply.message for reply in replies]
        assert "".join(message.thinking or "" for message in messages) == "dark"
        assert "".join(message.content for message in messages) == "Wait."
        (call,) = (call.function for message in messages for call in message.tool_calls or [])
        assert (call.name, call.arguments) == ("weather", {"town": "Köln"})
        assert [reply.done for reply in replies] == [False] * (len(replies) - 1) + [True]
        assert (replies[-1].done_reason, replies[-1].eval_count) == (
            "stop",
            len(thinker.tokens(TEXT)) + 1,
        )

    history = [*ASK, whole.message, {"role": "tool", "tool_name": "weather", "content": "sun"}]
    turns = ["\nweather\nuser:hi", f"assistant:{TEXT}", "tool:sun", "assistant:"]
    expected = thinker.complete(prompt="<|endoftext|>\n".join(turns), seed=1, max_tokens=4)
    second = api.chat(MODEL, history, tools=TOOLS, options={"seed": 1, "num_predict": 4})
    assert second.prompt_eval_count == expected["usage"]["prompt_tokens"]
    assert (second.message.content, second.done_reason) == (
        expected["choices"][0]["text"],
        "length",
    )


def test_generate_goes_through_the_template_unless_it_is_raw_or_has_a_suffix(thinker, api):
    def theirs(**fields):
        return api.generate(MODEL, "hi", options={"seed": 1, "num_predict": 8}, **fields).response

    def ours(**fields):
        return thinker.client.ask("generate", seed=1, max_tokens=8, **fields)["text"]

    assert theirs(system="Be") == ours(messages=[{"role": "system", "content": "Be"}, *ASK])
    assert theirs(think=False) == ours(messages=ASK, reasoning_effort="none")
    assert theirs(raw=True) == ours(prompt="hi")
    assert theirs(suffix="!") == ours(prompt="hi", suffix="!")
    assert json.loads(theirs(format={"const": 7}, think=False)) == 7
    assert api.generate(MODEL).done_reason == api.chat(MODEL).done_reason == "load"


def test_a_reply_streams_as_lines_of_json_by_default(thinker):
    response = thinker.ask("POST", "/api/generate", {"prompt": "hi", "options": {"num_predict": 3}})
    assert response.headers["Content-Type"] == "application/x-ndjson"
    assert [json.loads(line)["done"] for line in response.body.splitlines()][-1] is True


def test_embeddings_have_length_one_and_are_cut_to_fit(api, reference):
    state = reference.hidden(list(b"xy"))[-1]
    reply = api.embed(MODEL, ["xy", "x" * 2000])
    assert reply.embeddings[0] == pytest.approx(state / np.linalg.norm(state), abs=1e-4)
    assert reply.prompt_eval_count == 2 + CONTEXT
    assert api.embeddings(MODEL, "xy").embedding == reply.embeddings[0]
    with pytest.raises(ollama.ResponseError, match="too long"):
        api.embed(MODEL, "x" * 2000, truncate=False)


def test_the_models_are_listed_and_described(thinker, api):
    assert [model.model for model in api.list().models] == [MODEL]
    assert [(model.name, model.context_length) for model in api.ps().models] == [(MODEL, CONTEXT)]
    shown = api.show(MODEL)
    assert shown.capabilities == ["completion", "tools", "thinking", "insert"]
    assert shown.modelinfo[f"{shown.details.family}.embedding_length"] == WIDTH
    assert thinker.ask("GET", "/api/version").json()["version"].count(".") == 2


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"model": "other:latest"}, 404, "other"),
        ({"options": {"mirostat": 1}}, 400, "mirostat"),
        ({"options": {"repeat_penalty": 1.1, "repeat_last_n": 64}}, 400, "repeat_last_n"),
        ({"images": [b"x"]}, 400, "images"),
        ({"context": [1]}, 400, "context"),
    ],
)
def test_an_error_has_ollamas_shape(api, fields, status, words):
    with pytest.raises(ollama.ResponseError) as caught:
        api.generate(**{"model": MODEL, "prompt": "hi"} | fields)
    assert caught.value.status_code == status
    assert isinstance(caught.value.error, str) and words in caught.value.error
