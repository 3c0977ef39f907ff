"""Anthropic's Messages API, through its own client."""

import anthropic
import pytest
from anthropic.types import Message
from scripted import ASK, CALL, TOOLS, TOWN
from web import MODEL

WEATHER = {"name": "weather", "description": "Looks outside.", "input_schema": TOWN}
TEXT = f"<think>dark</think>Wait.{CALL}"


def api_of(web, key="none"):
    url = f"http://127.0.0.1:{web.port}"
    return anthropic.Anthropic(base_url=url, api_key=key, max_retries=0).messages


def ask(web, **options):
    """The message, which must be the same streamed and not."""
    request = {
        "model": MODEL,
        "messages": ASK,
        "max_tokens": 200,
        "extra_body": {"temperature": 0},
    } | options
    whole = Message.model_validate(api_of(web).create(**request).to_dict())
    with api_of(web).stream(**request) as stream:
        streamed = stream.get_final_message()

    def gist(message):
        blocks = [
            block.model_dump(include={"type", "text", "thinking", "name", "input"})
            for block in message.content
        ]
        return (
            blocks,
            message.stop_reason,
            message.stop_sequence,
            message.usage.input_tokens,
            message.usage.output_tokens,
        )

    assert gist(whole) == gist(streamed)
    return whole


def test_a_thought_words_and_a_call_are_blocks_that_can_be_sent_back(thinker):
    with thinker.saying(TEXT, tools=TOOLS):
        first = ask(thinker, tools=[WEATHER])
    thought, words, call = first.content
    assert (thought.thinking, words.text, call.name, call.input) == (
        "dark",
        "Wait.",
        "weather",
        {"town": "Köln"},
    )
    assert first.stop_reason == "tool_use"

    result = {
        "type": "tool_result",
        "tool_use_id": call.id,
        "content": [{"type": "text", "text": "sun"}],
    }
    messages = [
        *ASK,
        {"role": "assistant", "content": first.content},
        {"role": "user", "content": [result, {"type": "text", "text": "So?"}]},
    ]
    request = {"messages": messages, "tools": [WEATHER], "system": [{"type": "text", "text": "Be"}]}
    turns = [
        "\nweather\nsystem:Be",
        "user:hi",
        f"assistant:{TEXT}",
        "tool:sun",
        "user:So?",
        "assistant:",
    ]
    expected = thinker.complete(prompt="<|endoftext|>\n".join(turns), temperature=0, max_tokens=4)
    second = ask(thinker, max_tokens=4, **request)
    assert (second.content[0].text, second.stop_reason) == (
        expected["choices"][0]["text"],
        "max_tokens",
    )
    count = api_of(thinker).count_tokens(model=MODEL, **request).input_tokens
    assert count == second.usage.input_tokens == expected["usage"]["prompt_tokens"]
    usage = ask(thinker, max_tokens=1, cache_control={"type": "ephemeral"}, **request).usage
    assert 0 < usage.cache_read_input_tokens == count - usage.input_tokens


def test_a_last_assistant_turn_is_continued_up_to_a_stop_sequence(thinker):
    messages = [*ASK, {"role": "assistant", "content": "The switch is"}]
    with thinker.saying(" on; off", messages, continue_final_message=True):
        reply = ask(thinker, messages=messages, stop_sequences=["!", "; "])
    assert (reply.content[0].text, reply.stop_reason, reply.stop_sequence) == (
        " on",
        "stop_sequence",
        "; ",
    )


def test_thinking_has_a_budget_and_a_tool_or_a_format_can_be_required(thinker):
    with thinker.saying("<think>dark done", reasoning_effort="medium"):
        reply = ask(thinker, thinking={"type": "enabled", "budget_tokens": 4})
    assert (reply.content[0].thinking, reply.content[1].text, reply.stop_reason) == (
        "dar",
        "done",
        "end_turn",
    )
    off = {"type": "disabled"}
    for choice in ({"type": "any"}, {"type": "tool", "name": "weather"}):
        (call,) = ask(thinker, tools=[WEATHER], tool_choice=choice, thinking=off).content
        assert call.input["town"] in ("Köln", "Bonn")
    config = {"format": {"type": "json_schema", "schema": {"const": 7}}}
    assert ask(thinker, output_config=config, thinking=off).content[0].text.strip() == "7"


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"model": "other"}, "not_found_error", "other"),
        ({"max_tokens": None}, "invalid_request_error", "max_tokens"),
        (
            {"messages": [{"role": "user", "content": [{"type": "image"}]}]},
            "invalid_request_error",
            "image",
        ),
        (
            {"tools": [{"type": "bash_20250124", "name": "bash"}]},
            "invalid_request_error",
            "bash_20250124",
        ),
        ({"system": "x" * 2000}, "invalid_request_error", "prompt is too long"),
    ],
)
def test_an_error_has_anthropics_shape(thinker, options, kind, words):
    with pytest.raises(anthropic.APIStatusError) as caught:
        api_of(thinker).create(model=MODEL, messages=ASK, max_tokens=1, extra_body=options)
    body = caught.value.body
    assert (body["type"], body["error"]["type"]) == ("error", kind)
    assert words in body["error"]["message"]


def test_the_key_comes_in_x_api_key(serve_web, tmp_path):
    (tmp_path / "keys").write_text("sesame\n")
    (tmp_path / "template").write_text("xyz")
    web = serve_web("--api-key-file", tmp_path / "keys", "--chat-template", tmp_path / "template")
    assert api_of(web, "sesame").count_tokens(model=MODEL, messages=ASK).input_tokens == 3
    with pytest.raises(anthropic.AuthenticationError) as caught:
        api_of(web, "wrong").count_tokens(model=MODEL, messages=ASK)
    assert caught.value.body["error"]["type"] == "authentication_error"
