"""Several prompts, choices and tools belong to the service, so both protocols have them alike."""

import json

import pytest
from harness import ROOT
from tiny_model import BRIEF, CONTEXT, END, write_script
from web import Web

PROMPTS = ["abc", [5, 6, 7, 8], "a longer one"]
ASK = [{"role": "user", "content": "hi"}]
TOWN = {"properties": {"town": {"type": "string", "maxLength": 8}}, "required": ["town"]}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "parameters": TOWN}},
    {"type": "function", "function": {"name": "clock"}},
]


@pytest.fixture(scope="module")
def web(launch):
    template = ROOT / "tests" / "harness" / "templates" / "tagged.jinja"
    started = Web(launch("--chat-template", template, "--max-in-flight", 16))
    yield started
    started.daemon.close()


@pytest.fixture
def client(web):
    yield web.daemon.connect()
    web.daemon.close_clients()


def choices_of(replies):
    """Joins the replies of each choice, as docs/protocol.md tells a client to."""
    assert [reply["done"] for reply in replies] == [False] * (len(replies) - 1) + [True]
    choices = {}
    for reply in replies:
        assert "error" not in reply, reply
        empty = {"text": "", "tokens": [], "logprobs": [], "calls": []}
        choice = choices.setdefault(reply.get("index", 0), empty)
        for name in ("text", "tokens", "logprobs"):
            choice[name] += reply.get(name, [])
        for part in reply.get("tool_calls", []):
            if "name" in part:
                assert part["id"] and part["index"] == len(choice["calls"])
                choice["calls"].append([part["name"], ""])
            choice["calls"][part["index"]][1] += part["arguments"]
        choice |= {
            name: reply[name] for name in ("finish_reason", "seed", "prompt") if name in reply
        }
    return [choices[index] for index in range(len(choices))]


def assert_same_chat(web, client, stream, **options):
    request = {"messages": ASK, "tools": TOOLS} | options
    ours = choices_of(client.replies(op="generate", logprobs=0, stream=stream, **request))
    theirs = web.ask("POST", "/v1/chat/completions", request | {"logprobs": True}).json()["choices"]
    for choice, other in zip(ours, theirs, strict=True):
        calls = [call["function"] for call in other["message"].get("tool_calls", [])]
        assert choice["calls"] == [[call["name"], call["arguments"]] for call in calls]
        assert choice["text"] == (other["message"]["content"] or "")
        assert choice["finish_reason"] == other["finish_reason"]
        entries = other["logprobs"]["content"]
        assert choice["logprobs"] == [entry["logprob"] for entry in entries]
        spelled = client.ask("detokenize", tokens=choice["tokens"])["text"]
        joined = bytes(byte for entry in entries for byte in entry["bytes"])
        assert spelled == joined.decode(errors="replace")
    return ours


@pytest.mark.parametrize("stream", [False, True])
def test_several_prompts_give_what_each_gives_alone_and_what_http_gives(web, client, stream):
    options = {"n": 2, "seed": 5, "max_tokens": 6, "logprobs": 0, "ignore_eos": True}
    replies = client.replies(op="generate", prompts=PROMPTS, stream=stream, **options)
    together = choices_of(replies)
    alone = [
        choice
        for prompt in PROMPTS
        for choice in choices_of(client.replies(op="generate", prompt=prompt, **options))
    ]
    assert len({tuple(choice["tokens"]) for choice in alone}) == 6
    response = web.complete(prompt=PROMPTS, **options)
    for choice, single, other in zip(together, alone, response["choices"], strict=True):
        assert choice["tokens"] == single["tokens"]
        assert choice["text"] == single["text"] == other["text"]
        assert choice["logprobs"] == single["logprobs"] == other["logprobs"]["token_logprobs"]
    for count in ("prompt_tokens", "completion_tokens"):
        assert replies[-1]["usage"][count] == response["usage"][count]


@pytest.mark.parametrize("stream", [False, True])
def test_each_prompts_first_choice_has_its_seed_and_its_scores(client, reference, stream):
    options = {"n": 2, "max_tokens": 8, "ignore_eos": True}
    choices = choices_of(
        client.replies(op="generate", prompts=PROMPTS, score_prompt=True, stream=stream, **options)
    )
    assert len({choice["seed"] for choice in choices[::2]}) == 3
    assert not any({"seed", "prompt"} & set(choice) for choice in choices[1::2])
    for prompt, first in zip(PROMPTS, choices[::2], strict=True):
        again = client.replies(op="generate", prompt=prompt, seed=first["seed"], **options)
        assert again[0]["tokens"] == first["tokens"]
        scores = first["prompt"]
        expected = reference.score(scores["tokens"])
        assert scores["logprobs"][1:] == pytest.approx(expected, abs=1e-4)


def test_score_and_embed_reply_once_for_each_prompt(web, client):
    for op, name in (("score", "logprobs"), ("embed", "embedding")):
        replies = client.replies(op=op, prompts=PROMPTS)
        assert [(reply["index"], "usage" in reply) for reply in replies] == [
            (0, False),
            (1, False),
            (2, True),
        ]
        assert [reply[name] for reply in replies] == [
            client.ask(op, prompt=prompt)[name] for prompt in PROMPTS
        ]
    items = web.ask("POST", "/v1/embeddings", {"input": PROMPTS}).json()["data"]
    assert [item["embedding"] for item in items] == [reply["embedding"] for reply in replies]


def test_a_cancel_ends_every_choice_of_every_prompt(client, shared_device):
    with shared_device.held():
        client.send(op="generate", id=1, prompts=PROMPTS, n=2, score_prompt=True, stream=True)
        client.send(op="cancel", id=2, target=1)
        replies = [reply for reply in client.read_all(2) if reply["id"] == 1]
    assert [choice["finish_reason"] for choice in choices_of(replies)] == ["cancelled"] * 6
    client.wait_until_idle()


@pytest.mark.parametrize("stream", [False, True])
def test_required_calls_are_the_same_on_both_protocols(web, client, stream):
    options = {"tool_choice": "required", "n": 12, "seed": 1, "temperature": 2, "logit_bias": BRIEF}
    choices = assert_same_chat(web, client, stream, **options)
    assert {choice["finish_reason"] for choice in choices} == {"tool_calls"}
    members = {name: list(json.loads(text)) for choice in choices for name, text in choice["calls"]}
    assert members == {"weather": ["town"], "clock": []}


@pytest.mark.parametrize("stream", [False, True])
def test_calls_that_the_model_chooses_are_the_same_on_both_protocols(web, client, tmp_path, stream):
    calls = [["weather", '{"town": "Köln"}'], ["clock", "{}"]]
    text = "Look:" + "".join(
        f'\n<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'
        for name, arguments in calls
    )
    start = client.ask("generate", messages=ASK, tools=TOOLS, max_tokens=0)["usage"][
        "prompt_tokens"
    ]
    script = write_script(tmp_path / "script.safetensors", start, [*text.encode(), END])
    client.ask("update", path=str(script))
    try:
        (choice,) = assert_same_chat(web, client, stream, temperature=0)
    finally:
        client.ask("update", revert=True)
    assert (choice["text"], choice["calls"]) == ("Look:", calls)
    assert choice["tokens"] == [*text.encode(), END]


@pytest.mark.parametrize(
    ("fields", "code", "field", "words"),
    [
        ({"prompt": ["a", "b"]}, "invalid_request", "prompt", "a list of token ids"),
        ({"prompts": []}, "invalid_request", "prompts", "a list of 0"),
        ({"prompts": ["a"], "prompt": "a"}, "invalid_request", "prompt", "not both"),
        ({"prompts": ["a"], "messages": ASK}, "invalid_request", "messages", "not both"),
        ({"prompts": ["a", [5] * (CONTEXT + 1)]}, "context_exceeded", "prompts", "prompts[1]: "),
        ({"prompts": PROMPTS, "n": 6}, "invalid_request", "prompts", "18 tasks"),
        ({"prompt": "a", "tools": TOOLS}, "invalid_request", "tools", '"messages"'),
        ({"messages": ASK, "tool_choice": "required"}, "invalid_request", "tool_choice", "a tool"),
    ],
)
def test_the_socket_refuses_bad_prompts_and_tools_by_name(client, fields, code, field, words):
    error = client.error("generate", **fields)
    assert (error["code"], error["field"]) == (code, field)
    assert words in error["message"]
    assert client.tasks() == 0


def test_each_prompt_counts_towards_max_in_flight(client, shared_device):
    with shared_device.held():
        client.send(op="embed", id=1, prompts=["a"] * 16)
        assert client.error("embed", id=2, prompt="a")["code"] == "too_many_requests"
    assert [reply["index"] for reply in client.read_all()] == list(range(16))


def test_one_seeded_conversation_gives_the_same_tokens_in_every_api(thinker):
    turns = [*ASK, {"role": "assistant", "content": "ho"}, {"role": "user", "content": "and?"}]
    system = [{"role": "system", "content": "Be"}]
    # With nothing but these single bytes, the text shows the tokens.
    options = {
        "seed": 7,
        "temperature": 0.9,
        "top_k": 20,
        "logit_bias": dict.fromkeys(b"defghijklmnopqrstuvwxyz", 100),
    }
    ours = thinker.client.ask("generate", messages=system + turns, max_tokens=30, **options)
    assert len(set(ours["tokens"])) > 5

    def post(path, **body):
        return thinker.ask("POST", path, body).json()

    texts = [
        post("/v1/chat/completions", messages=system + turns, max_tokens=30, **options)["choices"][
            0
        ]["message"]["content"],
        post("/v1/responses", instructions="Be", input=turns, max_output_tokens=30, **options)[
            "output"
        ][0]["content"][0]["text"],
        post("/v1/messages", system="Be", messages=turns, max_tokens=30, **options)["content"][0][
            "text"
        ],
        post(
            "/api/chat",
            messages=system + turns,
            stream=False,
            options=options | {"num_predict": 30},
        )["message"]["content"],
    ]
    assert [list(text.encode()) for text in texts] == [ours["tokens"]] * 4


@pytest.mark.parametrize(
    ("path", "body", "ending"),
    [
        ("/v1/responses", {"input": "hi", "timeout_ms": 50}, "event: response.failed\n"),
        ("/v1/messages", {"messages": ASK, "max_tokens": 9, "timeout_ms": 50}, "event: error\n"),
        ("/api/chat", {"messages": ASK, "options": {"timeout_ms": 50}}, '{"error":"'),
    ],
)
def test_a_stream_that_fails_ends_with_its_apis_own_event(web, shared_device, path, body, ending):
    with shared_device.held():
        response = web.ask("POST", path, body | {"stream": True})
    last = response.body.decode().strip().split("\n\n")[-1]
    assert response.status == 200 and last.startswith(ending) and "50 ms" in last
