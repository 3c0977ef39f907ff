"""Thoughts, their budgets, and what follows them, in /v1/chat/completions."""

import json

import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from scripted import ASK, CALL, TOOLS, TOWN, Scripted
from tiny_model import END
from web import MODEL

OPENS = {"chat_template_kwargs": {"opens": True}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "town", "schema": TOWN}}
STRICT = [{"type": "function", "function": TOOLS[0]["function"] | {"strict": True}}]
BONN, COLOGNE = '{"town": "Bonn"}', '{"town": "Köln"}'


def gist(choice):
    message = choice.message
    calls = [call.function.arguments for call in message.tool_calls or []]
    return getattr(message, "reasoning_content", None), message.content or None, calls


def reply(web, **options):
    """The thought, the content and the calls' arguments, the same streamed and not."""
    api = web.openai().chat.completions
    request = {
        "model": MODEL,
        "messages": ASK,
        "extra_body": {"temperature": 0, "max_tokens": 200} | options,
    }
    state = ChatCompletionStreamState()
    for chunk in api.create(stream=True, **request):
        state.handle_chunk(chunk)
    whole = gist(api.create(**request).choices[0])
    assert gist(state.current_completion_snapshot.choices[0]) == whole
    return whole


def scripted(web, text, **options):
    shaping = {"chat_template_kwargs", "tools", "reasoning_effort"}
    with web.saying(text, **{name: options[name] for name in shaping & set(options)}):
        return reply(web, **options)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("<think>dark</think>done", {}, ("dark", "done", [])),
        ("dark\n</think>\n\ndone", OPENS, ("dark", "done", [])),
        ("<think>dark</think>done", {"include_reasoning": False}, (None, "done", [])),
        ("<think>dark</think>done", {"max_tokens": 3}, ("da", None, [])),
        ("<think>a.b</think>\nc.d", {"stop": [".", "\n"]}, ("a.b", "c", [])),
        (f"<think>{CALL}</think>no", {"tools": TOOLS}, (CALL, "no", [])),
        (f"<think>{CALL[:19]}</think>no", {"tools": STRICT}, (CALL[:19], "no", [])),
        (f"<think>so</think>\n{CALL}", {"tools": TOOLS}, ("so", None, [COLOGNE])),
        (
            f"so</think>{CALL}",
            {"tools": TOOLS, "tool_choice": "required", "stop": "}"} | OPENS,
            ("so", None, [COLOGNE]),
        ),
        (
            f"[so]</think>\n\n{BONN}",
            {"response_format": FORMAT, "stop": "B"} | OPENS,
            ("[so]", BONN, []),
        ),
        (f"<think>so</think>{BONN}", {"response_format": FORMAT}, ("so", BONN, [])),
        (BONN, {"response_format": FORMAT}, (None, BONN, [])),
        ("<think>1</think>2", {"regex": r"<think>\d</think>\d"}, (None, "<think>1</think>2", [])),
        (
            "<think>1</think>2",
            {"grammar": 'root ::= [^/]+ "</think>2"'},
            (None, "<think>1</think>2", []),
        ),
        # The fifth token gives way to the end of the thought.
        ("<think>dark done", {"thinking_token_budget": 4}, ("dar", "done", [])),
        ("dark done", {"thinking_budget_tokens": 0} | OPENS, (None, "ark done", [])),
        (
            f"dark{BONN}",
            {"thinking_token_budget": 3, "response_format": FORMAT} | OPENS,
            ("dar", BONN, []),
        ),
        ("<think>a</think>and so on", {"thinking_token_budget": 4}, ("a", "and so on", [])),
        ("no thought at all", {"thinking_token_budget": 2}, (None, "no thought at all", [])),
    ],
)
def test_a_thought_comes_apart_and_the_rest_begins_after_it(thinker, text, options, expected):
    assert scripted(thinker, text, **options) == expected


@pytest.mark.parametrize("budget", [0, 1, 37])
def test_a_budget_ends_a_random_models_thought_on_the_very_token(thinker, budget):
    (close,) = thinker.tokens("</think>")
    options = {"messages": ASK, "seed": 1, "logit_bias": {close: -100, END: -100}} | OPENS
    free = thinker.client.ask("generate", max_tokens=40, **options)
    bound = thinker.client.ask("generate", max_tokens=40, thinking_token_budget=budget, **options)
    assert bound["tokens"][: budget + 1] == [*free["tokens"][:budget], close]
    assert bound["usage"]["reasoning_tokens"] == budget + 1
    assert bound["text"] and not free["text"]


def test_the_effort_goes_to_the_template_and_none_turns_thinking_off(thinker):
    assert thinker.prompt(reasoning_effort="high").startswith("effort:high")
    assert thinker.prompt(reasoning_effort="none").endswith("<think>\n\n</think>\n\n")
    # This template is told to open a thought all the same.
    stubborn = {"chat_template_kwargs": {"enable_thinking": True, "opens": True}}
    assert scripted(thinker, "-done", reasoning_effort="none", **stubborn) == (None, "done", [])


@pytest.mark.parametrize("name", ["reasoning_content", "reasoning", "thinking"])
def test_an_earlier_thought_reaches_the_template_under_any_name(thinker, name):
    assert "<think>a</think>b" in thinker.prompt([{"role": "assistant", "content": "b", name: "a"}])


@pytest.mark.parametrize(
    ("start", "expected"),
    [("The switch is", (None, " on</think>.", [])), ("<think>It is", (" on", ".", []))],
)
def test_a_last_turn_is_continued(thinker, start, expected):
    options = {
        "messages": [*ASK, {"role": "assistant", "content": start}],
        "continue_final_message": True,
    }
    assert thinker.prompt(**options).endswith(f"<|endoftext|>\nassistant:{start}")
    with thinker.saying(" on</think>.", **options):
        assert reply(thinker, **options) == expected


def test_a_strict_tool_is_enforced_once_a_call_begins(thinker):
    wrong = CALL.replace("Köln", "Bxnn")
    assert scripted(thinker, wrong, tools=TOOLS) == (None, None, ['{"town": "Bxnn"}'])
    assert scripted(thinker, f"So {wrong}\n{CALL}\n", tools=STRICT) == (None, "So", [BONN, COLOGNE])
    assert scripted(thinker, "No <tool", tools=STRICT) == (None, "No <tool", [])


@pytest.mark.parametrize("mode", ["auto", "required"])
def test_only_the_allowed_tools_are_called_though_all_are_shown(thinker, mode):
    other = {"type": "function", "function": {"name": "wxather"}}
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": TOOLS}}
    options = {"tools": [*TOOLS, other], "tool_choice": choice}
    assert "wxather" in thinker.prompt(**options)
    assert scripted(thinker, CALL.replace("weather", "wxather"), **options) == (
        None,
        None,
        [COLOGNE],
    )


def test_gpt_osss_channels_carry_the_thought_the_answer_and_the_calls(launch, model, tmp_path):
    markers = [
        f"<|{name}|>" for name in ("start", "channel", "message", "end", "call", "constrain")
    ]
    web = Scripted(launch, model, tmp_path, "channels", markers)
    thought = "<|channel|>analysis<|message|>dark<|end|><|start|>assistant"
    final = f"{thought}<|channel|>final<|message|>{BONN}"
    header = "<|channel|>commentary to=functions.weather <|constrain|>json<|message|>"
    call = f"{thought}{header}{BONN}<|call|>more"
    try:
        for options in ({}, {"response_format": FORMAT}, {"tools": STRICT}):
            assert scripted(web, final, **options) == ("dark", BONN, [])
        for options in (
            {"tools": TOOLS},
            {"tools": STRICT},
            {"tools": TOOLS, "tool_choice": "required"},
        ):
            assert scripted(web, call, **options) == ("dark", None, [BONN])
        endless = final.replace("<|end|>", "x")
        assert scripted(web, endless, thinking_token_budget=14) == ("dark", BONN, [])
        assert web.prompt(reasoning_effort="max").startswith("high")
        whole = web.client.ask(
            "generate", messages=ASK, response_format=FORMAT, reasoning_effort="none", seed=1
        )
        assert json.loads(whole["text"])["town"] and "reasoning_content" not in whole
    finally:
        web.daemon.close()
