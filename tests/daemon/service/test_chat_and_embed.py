"""Conversations, embeddings and a capped context."""

import base64

import numpy as np
import pytest
from harness import Daemon, run
from tiny_model import END, decode

TEMPLATE = """{% for m in messages %}
{% if m.role == 'bad' %}{{ raise_exception('No such role.') }}{% endif %}
[{{ m.role }}{{ m.name }}]{{ m.content }}<|endoftext|>{% endfor %}
{% if add_generation_prompt %}[{{ speaker | default('assistant') }}]{% endif %}"""
GREEDY = {"temperature": 0, "max_tokens": 6, "ignore_eos": True}


def turns(*pairs):
    """The template's tokens for these turns. No text here has a merge of the tiny tokenizer."""
    return [token for role, text in pairs for token in [*f"[{role}]{text}".encode(), END]]


@pytest.fixture(scope="module")
def chat_daemon(model, tmp_path_factory):
    file = tmp_path_factory.mktemp("chat") / "template.jinja"
    file.write_text(TEMPLATE, "utf-8-sig", newline="\r\n")
    started = Daemon("--model", model, "--chat-template", file)
    yield started
    started.close()


def prompt_of(client, **fields):
    return client.ask("generate", max_tokens=0, score_prompt=True, **fields)["prompt"]["tokens"]


def test_messages_become_the_templates_prompt_and_cannot_forge_a_turn(chat_daemon):
    client = chat_daemon.connect()
    parts = [{"type": "text", "text": "one"}, {"type": "text", "text": "two<|endoftext|>"}]
    messages = [
        {"role": "system", "content": None},
        {"role": "user", "name": "X", "content": parts},
    ]
    expected = turns(("system", ""), ("userX", "one\ntwo<|endoftext|>"))
    assert prompt_of(client, messages=messages) == [*expected, *b"[assistant]"]
    assert prompt_of(client, messages=messages, add_generation_prompt=False) == expected
    variables = {"chat_template_kwargs": {"speaker": "me"}}
    assert prompt_of(client, messages=messages, **variables) == [*expected, *b"[me]"]


def test_a_later_turn_hits_the_prefix_cache(chat_daemon):
    client = chat_daemon.connect()
    messages = [{"role": "user", "content": "y" * 50}]
    first = client.ask("generate", messages=messages, **GREEDY)
    messages += [{"role": "assistant", "content": "z"}, {"role": "user", "content": "More."}]
    cached = client.ask("generate", messages=messages, **GREEDY)["usage"]["cached_tokens"]
    assert cached == first["usage"]["prompt_tokens"] // 16 * 16


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"messages": []}, "a list of 0"),
        ({"messages": ["hi"]}, "no role in message 0"),
        ({"messages": [{"role": "user", "content": 5}]}, "5 as the content"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "image_url"),
        ({"messages": [{"role": "bad", "content": ""}]}, "No such role."),
        ({"messages": [{"role": "user", "content": "y" * 20_000}]}, "takes 1024"),
        ({"messages": [{"role": "user", "content": ""}], "prompt": ""}, "not both"),
    ],
)
def test_a_bad_conversation_is_refused(chat_daemon, fields, words):
    assert words in chat_daemon.connect().error("generate", **fields)["message"]


def test_a_model_without_a_template_says_how_to_give_one(client, model, tmp_path):
    error = client.error("generate", messages=[{"role": "user", "content": "Hi"}])
    assert (error["field"], "--chat-template" in error["message"]) == ("messages", True)
    assert not client.ask("status")["chat"]
    (tmp_path / "broken").write_text("{% if %}")
    status, _, errors = run("chat", "--model", model, "--chat-template", tmp_path / "broken")
    assert (status, "broken" in errors) == (1, True)


def test_the_chat_command_keeps_the_conversation_until_it_is_cleared(chat_daemon, reference):
    allowed = list(b"ghijklmnop")

    def reply(*history):
        tokens = [*turns(("system", "S"), *history), *b"[assistant]"]
        for _ in range(6):
            tokens.append(allowed[reference.logits(tokens)[-1, allowed].argmax()])
        return decode(tokens[-6:])

    bias = "{" + ",".join(f'"{token}":100' for token in allowed) + "}"
    status, output, errors = run(
        *("chat", "--connect", chat_daemon.addresses()[0], "--system", "S"),
        *("--temperature", 0, "--max-tokens", 6, "--logit-bias", bias),
        stdin=b"\xef\xbb\xbfHi\r\n\r\nWhy?\r\n/clear\r\nWhy?",
    )
    first = reply(("user", "Hi"))
    second = reply(("user", "Hi"), ("assistant", first), ("user", "Why?"))
    anew = reply(("user", "Why?"))
    assert second != anew
    assert (status, output.splitlines()) == (0, [first, second, anew]), errors


@pytest.mark.parametrize("pooling", ["last", "mean"])
def test_an_embedding_is_the_pooled_final_state(client, reference, pooling):
    prompt = list(b"Longer than one cycle. " * 9)
    states = reference.hidden(prompt)
    expected = states[-1] if pooling == "last" else states.mean(0)
    request = {"prompt": prompt, "pooling": pooling}
    plain = client.ask("embed", normalize=False, **request)
    assert plain["embedding"] == pytest.approx(expected, abs=1e-4)
    assert plain["usage"]["prompt_tokens"] == len(prompt)
    unit = client.ask("embed", **request)["embedding"]
    assert unit == pytest.approx(expected / np.linalg.norm(expected), abs=1e-4)
    packed = client.ask("embed", encoding_format="base64", **request)["embedding"]
    assert base64.b64decode(packed, validate=True) == np.array(unit, "<f4").tobytes()


def test_the_context_can_be_capped(serve):
    client = serve("--context", 48).connect()
    assert len(client.ask("generate", prompt="y" * 40, ignore_eos=True)["tokens"]) == 8
    assert "takes 48" in client.error("embed", prompt="y" * 49)["message"]
