"""OpenAI's Responses API, through its own client."""

import json

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter
from scripted import ASK, CALL, TOOLS, WEATHER
from web import MODEL

FLAT = [{"type": "function", **WEATHER}]
TEXT = f"<think>dark</think>Wait.{CALL}"


def creator(web):
    return lambda **options: web.openai().responses.create(
        **{"model": MODEL, "input": "hi", "max_output_tokens": 4} | options
    )


def test_a_thought_words_and_a_call_are_items_streamed_or_not(thinker):
    request = {"model": MODEL, "input": "hi", "tools": FLAT, "temperature": 0}
    with thinker.saying(TEXT, tools=TOOLS):
        whole = Response.model_validate(thinker.ask("POST", "/v1/responses", request).json())
        with thinker.openai().responses.stream(**request) as stream:
            streamed = stream.get_final_response()
        raw = thinker.ask("POST", "/v1/responses", request | {"stream": True}).body.decode()
    for response in (whole, streamed):
        thought, _, call = response.output
        assert (thought.content[0].text, response.output_text) == ("dark", "Wait.")
        assert (call.name, json.loads(call.arguments)) == ("weather", {"town": "Köln"})
        assert (response.status, response.usage.output_tokens_details.reasoning_tokens) == (
            "completed",
            6,
        )

    blocks = [block.split("\n") for block in raw.split("\n\n")[:-1] if not block.startswith(":")]
    events = [TypeAdapter(ResponseStreamEvent).validate_json(data[6:]) for _, data in blocks]
    assert [name for name, _ in blocks] == [f"event: {event.type}" for event in events]
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert (events[0].type, events[-1].type) == ("response.created", "response.completed")
    deltas = "".join(event.delta for event in events if event.type.endswith(".delta"))
    assert deltas == 'darkWait.{"town": "Köln"}'


def test_a_conversation_is_the_same_followed_referred_to_or_sent_again(thinker):
    create = creator(thinker)
    with thinker.saying(TEXT, [{"role": "system", "content": "old"}, *ASK], tools=TOOLS):
        first = create(tools=FLAT, instructions="old", temperature=0, max_output_tokens=None)
    result = {"type": "function_call_output", "call_id": first.output[2].call_id, "output": "sun"}
    references = [{"type": "item_reference", "id": item.id} for item in first.output]
    options = {"tools": FLAT, "instructions": "new", "extra_body": {"seed": 1}}
    replies = [
        create(previous_response_id=first.id, input=[result], **options),
        create(input=[*ASK, *first.output, result], **options),
        create(input=[*ASK, *references, result], **options),
    ]
    turns = ["\nweather\nsystem:new", "user:hi", f"assistant:{TEXT}", "tool:sun", "assistant:"]
    expected = thinker.complete(prompt="<|endoftext|>\n".join(turns), seed=1, max_tokens=4)
    for reply in replies:
        assert reply.usage.input_tokens == expected["usage"]["prompt_tokens"]
        assert reply.output_text == expected["choices"][0]["text"]
        assert (reply.status, reply.incomplete_details.reason) == (
            "incomplete",
            "max_output_tokens",
        )
    counted = thinker.openai().responses.input_tokens.count(input="hi")
    assert counted.input_tokens == create().usage.input_tokens


def test_references_are_bounded_and_must_exist(thinker):
    item = creator(thinker)().output[0].id
    with pytest.raises(openai.NotFoundError, match="no item"):
        creator(thinker)(input=[{"type": "item_reference", "id": item + "9"}])
    many = {"input": [{"type": "item_reference", "id": item}] * 100_000}
    assert b"references to more than" in thinker.ask("POST", "/v1/responses", many).body


def test_the_client_parses_a_format_and_a_named_call(thinker):
    class Light(BaseModel):
        on: bool

    api = thinker.openai().responses
    request = {"model": MODEL, "input": "hi", "reasoning": {"effort": "none"}}
    assert isinstance(api.parse(text_format=Light, **request).output_parsed, Light)
    (call,) = api.create(
        tools=FLAT, tool_choice={"type": "function", "name": "weather"}, **request
    ).output
    assert json.loads(call.arguments)["town"] in ("Köln", "Bonn")


def test_the_store_forgets_the_least_recently_used_and_what_it_is_told_to(serve_web, tmp_path):
    (tmp_path / "template").write_text("x")
    web = serve_web("--chat-template", tmp_path / "template", "--http-store-bytes", "40K")
    create, api = creator(web), web.openai().responses
    kept, old, deleted = (create(input="x" * 10_000) for _ in range(3))
    assert api.retrieve(kept.id) == kept
    create(input="x" * 10_000)
    api.delete(deleted.id)
    for gone in (old, deleted, create(store=False), create(input="x" * 50_000)):
        with pytest.raises(openai.NotFoundError, match="http_store_bytes") as caught:
            create(previous_response_id=gone.id)
        assert caught.value.param == "previous_response_id"
    assert create(previous_response_id=kept.id).previous_response_id == kept.id


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("input", [{"role": "user", "content": [{"type": "input_image"}]}], "input_image"),
        ("input", [{"type": "computer_call"}], "computer_call"),
        ("input", [5], "role"),
        ("input", [], "a list of 0"),
        ("tools", [{"type": "web_search"}], "web_search"),
        ("background", True, "not implement"),
        ("truncation", "auto", "not implement"),
    ],
)
def test_what_is_left_out_is_refused_by_name(thinker, field, value, words):
    with pytest.raises(openai.BadRequestError, match=words) as caught:
        creator(thinker)(**{field: value})
    assert caught.value.param == field
