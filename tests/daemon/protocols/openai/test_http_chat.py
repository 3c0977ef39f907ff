"""/v1/chat/completions and /v1/embeddings, through the openai client."""

import base64

import numpy as np
import openai
import pytest
from schemas import Customer, Order
from tiny_model import BRIEF, CONTEXT, END, PIECES, VOCABULARY, WIDTH, decode, only
from web import MODEL, greedy

HELLO = [{"role": "user", "content": "hi"}]
# What conftest.py's template makes of it.
HELLO_TOKENS = [*b"user:hi", END, *b"reply:"]


@pytest.fixture
def chat(web):
    def create(messages=HELLO, **options):
        return web.openai().chat.completions.create(model=MODEL, messages=messages, **options)

    return create


@pytest.fixture
def embed(web):
    return lambda input, **options: web.openai().embeddings.create(
        model=MODEL, input=input, **options
    )


def test_a_reply_continues_the_rendered_template(chat, reference):
    reply = chat(temperature=0, max_completion_tokens=8, max_tokens=2)
    (choice,) = reply.choices
    assert (reply.object, choice.message.role) == ("chat.completion", "assistant")
    assert choice.message.content == decode(greedy(reference, HELLO_TOKENS, 8))
    assert (choice.finish_reason, choice.logprobs) == ("length", None)
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (len(HELLO_TOKENS), 8)


def test_a_reply_runs_until_its_turn_or_the_context_ends(chat):
    assert chat(logit_bias=only(99)).usage.total_tokens == CONTEXT
    (choice,) = chat(logit_bias=only(END)).choices
    assert (choice.message.content, choice.finish_reason) == ("", "stop")


def test_a_stream_gives_each_choice_its_role_once_and_joins_to_the_whole(chat):
    options = {"n": 2, "seed": 1, "max_tokens": 12, "logprobs": True, "top_logprobs": 2}
    whole = chat(**options)
    *chunks, last = chat(stream=True, stream_options={"include_usage": True}, **options)
    assert {chunk.object for chunk in chunks} == {"chat.completion.chunk"}
    assert (last.choices, last.usage.total_tokens) == ([], whole.usage.total_tokens)
    for choice in whole.choices:
        parts = [c.choices[0] for c in chunks if c.choices[0].index == choice.index]
        assert [part.delta.role for part in parts] == ["assistant"] + [None] * (len(parts) - 1)
        assert parts[0].logprobs.content, "the role comes with the first token"
        assert "".join(part.delta.content for part in parts) == choice.message.content
        assert [t for part in parts for t in part.logprobs.content] == choice.logprobs.content
        assert parts[-1].finish_reason == choice.finish_reason


def test_the_clients_stream_helper_puts_the_message_together(web, reference):
    request = {"model": MODEL, "messages": HELLO, "temperature": 0, "max_tokens": 8}
    with web.openai().chat.completions.stream(**request) as stream:
        (choice,) = stream.until_done().current_completion_snapshot.choices
    assert choice.message.role == "assistant"
    assert choice.message.content == decode(greedy(reference, HELLO_TOKENS, 8))


@pytest.mark.parametrize("form", [Customer, Order])
def test_the_client_parses_a_reply_into_its_model_streamed_or_not(web, form):
    request = {"model": MODEL, "messages": HELLO, "response_format": form}
    request |= {"seed": 1, "logit_bias": BRIEF}
    parsed = web.openai().chat.completions.parse(**request).choices[0].message.parsed
    assert isinstance(parsed, form)
    with web.openai().chat.completions.stream(**request) as stream:
        assert stream.get_final_completion().choices[0].message.parsed == parsed


def test_logprobs_have_each_tokens_bytes_and_alternatives(chat, reference):
    expected = reference.logprobs(HELLO_TOKENS)[-1, :VOCABULARY]
    likeliest = np.argsort(-expected)[:3]
    options = {"max_tokens": 1, "logprobs": True, "logit_bias": only(0xF0)}
    (token,) = chat(top_logprobs=3, **options).choices[0].logprobs.content
    assert (token.token, token.bytes) == ("bytes:\\xf0", [0xF0])
    assert [bytes(top.bytes) for top in token.top_logprobs] == [PIECES[t] for t in likeliest]
    found = [entry.logprob for entry in (token, *token.top_logprobs)]
    assert found == pytest.approx(expected[[0xF0, *likeliest]], abs=2e-2)
    assert chat(**options).choices[0].logprobs.content[0].top_logprobs == []


def test_text_parts_and_the_developer_role_read_as_plain_messages(chat, reference):
    parts = [{"type": "text", "text": "x"}, {"type": "text", "text": "y"}]
    reply = chat([{"role": "developer", "content": parts}, *HELLO], temperature=0, max_tokens=8)
    prompt = [*b"system:x\ny", END, *HELLO_TOKENS]
    assert reply.usage.prompt_tokens == len(prompt)
    assert reply.choices[0].message.content == decode(greedy(reference, prompt, 8))


def test_a_reply_can_be_sent_back_and_the_next_turn_hits_the_cache(chat):
    messages = [{"role": "user", "content": "z" * 40}]
    options = {"max_tokens": 4, "logit_bias": only(99), "extra_body": {"cache_salt": "turns"}}
    first = chat(messages, **options)
    second = chat([*messages, first.choices[0].message.model_dump(), *HELLO], **options)
    assert first.usage.prompt_tokens_details.cached_tokens == 0
    assert second.usage.prompt_tokens_details.cached_tokens == 32


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("messages", None),
        ("messages", []),
        ("messages", [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]),
        ("tool_choice", "required"),
        ("response_format", {"type": "json_schema", "json_schema": {"schema": {"multipleOf": 3}}}),
        ("store", True),
        ("logprobs", 1),
        ("top_logprobs", 1),
        ("max_completion_tokens", -3),
    ],
)
def test_what_chat_cannot_honour_is_refused_by_name(chat, field, value):
    with pytest.raises(openai.BadRequestError, match=field) as caught:
        chat(extra_body={field: value})
    assert caught.value.param == field


def test_fields_that_ask_for_nothing_are_taken(web, chat):
    schemas = web.ask("GET", "/openapi.json").json()["components"]["schemas"]
    nulls = dict.fromkeys(set(schemas["ChatRequest"]["properties"]) - {"messages", "seed"})
    neutral = {"tools": [], "tool_choice": "none", "store": False, "top_logprobs": 0, "user": "u"}
    expected = chat(seed=1).choices
    assert chat(seed=1, extra_body=nulls).choices == expected
    assert chat(seed=1, response_format={"type": "text"}, **neutral).choices == expected


def test_a_model_without_a_template_says_so(serve_web):
    response = serve_web().ask("POST", "/v1/chat/completions", {"messages": HELLO})
    assert response.error() == (400, "invalid_request")
    assert "--chat-template" in response.json()["error"]["message"]


def test_a_template_without_tools_gets_a_general_format(web, chat):
    tools = [{"type": "function", "function": {"name": "clock"}}]
    message = chat(tools=tools, tool_choice="required").choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "noon"}
    request = {"messages": [*HELLO, message.model_dump(), result], "tools": tools}
    tokens = web.ask("POST", "/tokenize", request).json()["tokens"]
    system, _, call, answer, _ = (
        web.ask("POST", "/detokenize", {"tokens": tokens}).json()["prompt"].split("<|endoftext|>")
    )
    assert system.startswith("system:") and '"name": "clock"' in system
    assert call == 'assistant:<tool_call>[{"name": "clock", "arguments": {}}]</tool_call>'
    assert answer == "user:The tool's result: noon"


def unit(vector):
    return vector / np.linalg.norm(vector)


@pytest.mark.parametrize("inputs", ["xyz", [1, 2], ["x", "yz"], [[1], [2, 3], [4] * 200]])
def test_embeddings_are_the_last_hidden_states(embed, reference, inputs):
    items = inputs if isinstance(inputs, list) and not isinstance(inputs[0], int) else [inputs]
    prompts = [list(each.encode()) if isinstance(each, str) else each for each in items]
    reply = embed(inputs)
    assert [item.index for item in reply.data] == list(range(len(prompts)))
    for item, prompt in zip(reply.data, prompts, strict=True):
        assert item.embedding == pytest.approx(unit(reference.hidden(prompt)[-1]), abs=2e-3)
    assert reply.usage.prompt_tokens == reply.usage.total_tokens == sum(map(len, prompts))


def test_mean_pooling_gives_the_same_floats_in_both_encodings(embed, reference):
    options = {"dimensions": WIDTH, "extra_body": {"pooling": "mean", "normalize": False}}
    floats, text = (
        embed("xyz", encoding_format=form, **options).data[0].embedding
        for form in ("float", "base64")
    )
    assert floats == pytest.approx(reference.hidden(b"xyz").mean(0), abs=1e-2)
    assert base64.b64decode(text) == np.array(floats, "<f4").tobytes()


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("input", []),
        ("input", [[1], [1] * (CONTEXT + 1)]),
        ("dimensions", WIDTH + 1),
        ("pooling", "max"),
    ],
)
def test_a_bad_request_for_embeddings_is_refused_by_name(embed, field, value):
    with pytest.raises(openai.BadRequestError, match=field) as caught:
        embed("x", extra_body={field: value})
    assert caught.value.param == field
