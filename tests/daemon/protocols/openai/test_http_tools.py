"""Tool calls in /v1/chat/completions, through the openai client."""

import json
import shutil
from typing import Literal

import jinja2
import openai
import pytest
from harness import ROOT
from pydantic import BaseModel, Field
from tiny_model import BRIEF, END, write_script
from web import MODEL, Web

TEMPLATES = ROOT / "tests" / "harness" / "templates"
ASK = [{"role": "user", "content": "hi"}]


class Weather(BaseModel):
    town: str = Field(max_length=8)
    days: Literal[1, 7]


WEATHER = openai.pydantic_function_tool(Weather, name="weather")
CLOCK = {"type": "function", "function": {"name": "clock"}}
TOOLS = [WEATHER, CLOCK]
LOOSE = [{"type": "function", "function": WEATHER["function"] | {"strict": False}}, CLOCK]
ARGUMENTS = '{"town": "Köln \\"}", "days": 7}'


def tagged_call(name="weather", arguments=ARGUMENTS):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


def bare_call(name="weather", arguments=ARGUMENTS):
    return f'{{"name": "{name}", "parameters": {arguments}}}'


class Chat:
    """A daemon with one of the templates, on a model whose tags are added tokens, as Qwen's are."""

    def __init__(self, launch, model, folder, template):
        self.folder = shutil.copytree(model, folder / "model")
        tags = ["<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"]
        added = {END + 1 + i: {"content": tag, "special": False} for i, tag in enumerate(tags)}
        config = {"added_tokens_decoder": added}
        (self.folder / "tokenizer_config.json").write_text(json.dumps(config))
        self.template = TEMPLATES / f"{template}.jinja"
        self.web = Web(launch("--model", self.folder, "--chat-template", self.template))
        self.api = self.web.openai().chat.completions
        self.admin = self.web.daemon.connect()

    def create(self, messages=ASK, **options):
        return self.api.create(model=MODEL, messages=messages, **{"tools": TOOLS} | options)

    def both_ways(self, **options):
        """The choices, which must be the same streamed and not."""
        request = {"model": MODEL, "messages": ASK, "tools": TOOLS} | options
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in self.api.create(stream=True, **request):
            state.handle_chunk(chunk)
        whole = [gist(choice) for choice in self.api.create(**request).choices]
        assert [gist(choice) for choice in state.current_completion_snapshot.choices] == whole
        return whole

    def reply_with(self, text, **options):
        """What becomes of a reply in which the model freely writes `text`."""
        start = self.create(max_tokens=0, **options).usage.prompt_tokens
        script = write_script(self.folder / "script.safetensors", start, [*text.encode(), END])
        self.admin.ask("update", path=str(script))
        try:
            return self.both_ways(temperature=0, **options)[0]
        finally:
            self.admin.ask("update", revert=True)


def gist(choice):
    calls = choice.message.tool_calls or []
    assert len({call.id for call in calls}) == len(calls)
    assert all(call.id and call.type == "function" for call in calls)
    pairs = [(call.function.name, call.function.arguments) for call in calls]
    return choice.message.content, pairs, choice.finish_reason


@pytest.fixture(scope="module")
def chats(launch, model, tmp_path_factory):
    names = ["tagged", "bare"]
    started = {name: Chat(launch, model, tmp_path_factory.mktemp(name), name) for name in names}
    yield started
    for each in started.values():
        each.web.daemon.close()


@pytest.fixture(params=["tagged", "bare"])
def chat(chats, request):
    return chats[request.param]


@pytest.fixture
def tagged(chats):
    return chats["tagged"]


def history(arguments, result="sunny"):
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": arguments}}
    return [
        *ASK,
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": result},
    ]


def test_the_prompt_is_what_jinja2_makes_of_the_tools_and_calls_in_their_order(chat):
    # These are the settings of `transformers`, which takes arguments as an object.
    jinja = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
    jinja.filters["tojson"] = lambda value: json.dumps(value, ensure_ascii=False)
    prompt = jinja.from_string(chat.template.read_text()).render(
        messages=history(json.loads(ARGUMENTS)), tools=TOOLS, add_generation_prompt=True
    )
    options = {"temperature": 0, "max_tokens": 4}
    expected = chat.web.complete(prompt=prompt, logprobs=0, **options)
    found = chat.create(history(ARGUMENTS), logprobs=True, **options)
    assert found.usage.prompt_tokens == expected["usage"]["prompt_tokens"]
    logprobs = [token.logprob for token in found.choices[0].logprobs.content]
    assert logprobs == expected["choices"][0]["logprobs"]["token_logprobs"]


def test_a_template_that_joins_the_arguments_as_a_string_gets_the_clients_string(
    launch, model, tmp_path
):
    chat = Chat(launch, model, tmp_path, "joined")
    arguments = '{"days":   7}'
    jinja = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
    prompt = jinja.from_string(chat.template.read_text()).render(
        messages=history(arguments), tools=TOOLS
    )
    found = chat.create(history(arguments), tool_choice=CLOCK, seed=1)
    assert found.usage.prompt_tokens == len(prompt)
    assert found.choices[0].message.tool_calls[0].function.name == "clock"
    chat.web.daemon.close()


@pytest.mark.parametrize("marker", ["<|endoftext|>", "</tool_response>", "<tool_call>"])
def test_a_marker_in_a_tool_a_call_or_a_result_stays_text(tagged, marker):
    def length(text):
        tool = {"type": "function", "function": {"name": "weather", "description": text}}
        messages = history(json.dumps({text: text}), text)
        return tagged.create(messages, tools=[tool], max_tokens=0).usage.prompt_tokens

    assert tagged.admin.ask("tokenize", text=marker)["tokens"][0] >= END
    assert length(marker) == length("x" * len(marker))


def test_a_required_call_is_of_any_tool_and_valid_under_its_schema(chat):
    choices = chat.both_ways(tool_choice="required", n=12, seed=1, temperature=2)
    found = set()
    for content, ((name, arguments),), reason in choices:
        assert (content, reason) == (None, "tool_calls")
        if name == "weather":
            Weather.model_validate_json(arguments)
        else:
            assert json.loads(arguments) == {}
        found.add(name)
    assert found == {"weather", "clock"}


def test_the_client_parses_a_named_call_and_can_send_it_back(chat):
    choice = {"type": "function", "function": {"name": "weather"}}
    request = {"model": MODEL, "messages": ASK, "tools": [WEATHER], "tool_choice": choice}
    message = chat.api.parse(seed=1, **request).choices[0].message
    parsed = message.tool_calls[0].function.parsed_arguments
    assert isinstance(parsed, Weather)
    with chat.api.stream(seed=1, **request) as stream:
        events = [event for event in stream if event.type.startswith("tool_calls")]
    assert events[-1].parsed_arguments == parsed

    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "sunny"}
    again = chat.create([*ASK, message, result], tool_choice=choice, max_tokens=1)
    same = chat.create(history(parsed.model_dump_json()), tool_choice=choice, max_tokens=1)
    assert again.usage.prompt_tokens == same.usage.prompt_tokens


def test_a_required_call_that_is_cut_short_has_the_arguments_so_far(chat):
    options = {"tools": [WEATHER], "tool_choice": "required", "seed": 1}
    whole = chat.create(**options)
    arguments = whole.choices[0].message.tool_calls[0].function.arguments
    ((content, ((name, part),), reason),) = chat.both_ways(
        max_tokens=whole.usage.completion_tokens - 17, **options
    )
    assert (content, name, reason) == (None, "weather", "length")
    assert arguments.startswith(part) and part != arguments


def test_with_a_response_format_a_reply_is_that_or_a_call(tagged):
    form = {"type": "json_object"}
    bias = BRIEF | {str(ord("<")): 1}
    choices = tagged.both_ways(response_format=form, n=16, seed=1, logit_bias=bias)
    assert {reason for _, _, reason in choices} == {"stop", "tool_calls"}
    for content, calls, reason in choices:
        assert isinstance(json.loads(content if reason == "stop" else calls[0][1]), dict)


CALL, TICK = ("weather", ARGUMENTS), ("clock", "{}")


@pytest.mark.parametrize(
    ("template", "text", "content", "calls"),
    [
        ("tagged", tagged_call(), None, [CALL]),
        ("tagged", f"1 < 2\n{tagged_call()}\n{tagged_call(*TICK)}\n", "1 < 2", [CALL, TICK]),
        ("tagged", '<tool_call>{"name":"clock","arguments":{} }</tool_call> ok', " ok", [TICK]),
        ("bare", "\n" + bare_call(), None, [CALL]),
        ("bare", "<|python_tag|>" + bare_call(*TICK), None, [TICK]),
    ],
)
def test_calls_that_the_model_chooses_are_taken_out_of_the_content(
    chats, template, text, content, calls
):
    assert chats[template].reply_with(text) == (content, calls, "tool_calls")


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("tagged", ""),
        ("tagged", " Hello <tool \n"),
        ("tagged", tagged_call("other")),
        ("tagged", tagged_call(arguments='{"days": one}')),
        ("tagged", tagged_call()[:-18]),
        ("bare", '{"name": "Ada", "age": 36}'),
        ("bare", "You could send " + bare_call()),
    ],
)
def test_what_is_no_well_formed_call_stays_content(chats, template, text):
    assert chats[template].reply_with(text, tools=LOOSE) == (text, [], "stop")


def test_json_that_names_no_tool_stays_content_beside_a_strict_tool(chats):
    text = '{"name": "Ada", "age": 36}'
    assert chats["bare"].reply_with(text) == (text, [], "stop")


@pytest.mark.parametrize(
    "text",
    [f"{bare_call()}; {bare_call(*TICK)}", f"[TOOL_CALLS][{bare_call()}, {bare_call(*TICK)}]"],
)
def test_every_call_of_a_list_is_read(chat, text):
    assert chat.reply_with(text, tools=LOOSE) == (None, [CALL, TICK], "tool_calls")


def test_a_required_call_leaves_out_what_cannot_be_enforced_unless_it_is_strict(tagged):
    tags = {"type": "array", "items": {"type": "boolean"}, "uniqueItems": True, "minItems": 2}
    schema = {"properties": {"tags": tags}, "required": ["tags"]}
    options = {"tool_choice": "required", "seed": 1, "logit_bias": BRIEF}
    (call,) = (
        tagged.create(tools=[tool(parameters=schema)], **options).choices[0].message.tool_calls
    )
    assert {type(tag) for tag in json.loads(call.function.arguments)["tags"]} == {bool}
    with pytest.raises(openai.BadRequestError, match="uniqueItems"):
        tagged.create(tools=[tool(parameters=schema, strict=True)], **options)


def test_calls_can_be_limited_to_one_or_to_none(tagged):
    text = tagged_call(*TICK) + tagged_call()
    assert tagged.reply_with(text, parallel_tool_calls=False) == (None, [TICK], "tool_calls")
    assert tagged.reply_with(text, tool_choice="none") == (text, [], "stop")


def tool(**function):
    return {"type": "function", "function": {"name": "f"} | function}


@pytest.mark.parametrize(
    ("options", "field", "words"),
    [
        ({"tools": [tool(name='a"b')]}, "tools", "the name"),
        ({"tools": [tool(), tool()]}, "tools", "twice"),
        ({"tools": [tool(name=f"f{i}") for i in range(513)]}, "tools", "512"),
        ({"tools": [{"type": "custom"}]}, "tools", "custom"),
        ({"tools": [tool(parameters={"type": "string"})]}, "tools", "no object"),
        ({"tool_choice": tool(name="other")}, "tool_choice", "other"),
        ({"tool_choice": "any"}, "tool_choice", "any"),
    ],
)
def test_bad_tools_are_refused_by_name(tagged, options, field, words):
    with pytest.raises(openai.BadRequestError) as caught:
        tagged.create(**options)
    assert caught.value.param == field
    assert words in caught.value.body["message"]
