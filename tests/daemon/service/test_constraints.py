"""Structured output on the socket and the command line, judged by `jsonschema` and `re`."""

import json
import os
import re

import jsonschema
import pytest
from harness import Daemon, join, run
from schemas import SCHEMAS, Order, response_format
from tiny_model import BRIEF, END, only

ORDER = {"response_format": response_format(Order.model_json_schema())}


def choices(client, **request):
    replies = client.replies(op="generate", **{"prompt": "x", "seed": 1} | request)
    assert "error" not in replies[-1], replies[-1]
    return replies


@pytest.fixture
def writer(request):
    """A client, and the options with which its model is asked for a schema's JSON."""
    name = os.environ.get("COILD_TEST_MODEL")
    if not name:
        yield request.getfixturevalue("client"), lambda schema: {"logit_bias": BRIEF}
        return
    daemon = Daemon("--model", name, "--weights", "q8")
    client = daemon.connect()
    can_chat = client.ask("status")["chat"]

    def options(schema):
        text = f"Write one short example of JSON for this schema.\n{json.dumps(schema)}\n"
        chat = {"prompt": None, "messages": [{"role": "user", "content": text}]}
        return chat if can_chat else {"prompt": text}

    yield client, options
    daemon.close()


def test_of_a_thousand_generations_each_that_stops_is_valid_under_its_schema(writer):
    """COILD_TEST_MODEL names a model to take the tiny one's place."""
    client, options = writer
    assert len(SCHEMAS) == 50
    formats = jsonschema.Draft202012Validator.FORMAT_CHECKER
    used = set(re.findall(r'"format": "(.*?)"', json.dumps(SCHEMAS)))
    assert used <= set(formats.checkers), "jsonschema passes a format that it cannot check"
    stopped = []
    for seed, schema in enumerate(SCHEMAS):
        validator = jsonschema.validators.validator_for(schema)(schema, format_checker=formats)
        request = {"n": 20, "seed": seed, "temperature": 1, "max_tokens": 500} | options(schema)
        replies = choices(client, response_format=response_format(schema), **request)
        texts = [reply["text"] for reply in replies if reply["finish_reason"] == "stop"]
        assert texts, schema
        for text in texts:
            validator.validate(json.loads(text))
        stopped += texts
    print(f"{len(stopped)} of 1000 stopped and are valid; {len(set(stopped))} are distinct.")
    assert len(stopped) >= 800
    assert len(set(stopped)) >= 500


def test_a_json_object_is_one(client):
    replies = choices(client, n=16, response_format={"type": "json_object"}, logit_bias=BRIEF)
    assert {reply["finish_reason"] for reply in replies} == {"stop"}
    assert {type(json.loads(reply["text"])) for reply in replies} == {dict}


def test_properties_come_in_the_order_that_the_client_wrote(client):
    names = ["z", "a", "m"]
    schema = {"type": "object", "properties": dict.fromkeys(names, {"const": 1}), "required": names}
    (reply,) = choices(client, response_format=response_format(schema))
    assert list(json.loads(reply["text"])) == names


def test_an_object_of_very_many_members_is_read_to_its_end(client):
    members = ",".join(f'"{i}":0' for i in range(200_000))
    client.socket.sendall(f'{{"op":"score","prompt":{{{members},"0":1}}}}\n'.encode())
    assert "an object of 200000" in client.read()["error"]["message"]


@pytest.mark.parametrize(
    "pattern", [r"\d{3}-\d{4}", r"(abc| a|x){2,5}", r" [^\x00-\x7f]{2}", r"[α-ω]+\.", r"a*", r".?"]
)
def test_a_regex_matches_the_whole_text(client, pattern):
    replies = choices(client, n=16, regex=pattern)
    assert len({reply["text"] for reply in replies}) > 1
    for reply in replies:
        assert reply["finish_reason"] == "stop"
        assert re.fullmatch(pattern, reply["text"], re.ASCII)


def test_each_choice_can_come_even_one_that_begins_another(client):
    words = ["no", "not", "🐱"]
    replies = choices(client, n=128, choice=words, temperature=100)
    assert {(r["text"], r["finish_reason"]) for r in replies} == {(w, "stop") for w in words}
    assert {r["text"] for r in replies if r["tokens"][-1] == END} == {"no"}


def test_a_stream_joins_to_the_whole_and_a_cut_output_ends_with_length(client):
    request = {"prompt": "x", "seed": 2, "logit_bias": BRIEF} | ORDER
    whole = client.ask("generate", **request)
    assert client.ask("generate", stream=True, **request)["text"] == whole["text"]
    cut = client.ask("generate", max_tokens=5, **request)
    assert (cut["tokens"], cut["finish_reason"]) == (whole["tokens"][:5], "length")


def test_constrained_bits_are_the_same_alone_and_among_other_constraints(client):
    forms = [{"response_format": response_format(schema)} for schema in SCHEMAS[:10]] + [{}]
    common = {"op": "generate", "prompt": "x", "seed": 3, "logprobs": 0, "max_tokens": 60}
    alone = [join(client.replies(**common, **form)) for form in forms]
    for index, form in enumerate(forms):
        client.send(id=index, **common, **form)
    for reply in client.read_all(len(forms)):
        expected = alone[reply["id"]]
        assert (reply["tokens"], reply["logprobs"]) == (expected["tokens"], expected["logprobs"])


def test_more_constraints_than_the_cache_holds_each_keep_their_own_automaton(client):
    numbers = [*range(300), 0, 299]
    for index, number in enumerate(numbers):
        client.send(id=index, op="generate", prompt="x", choice=[str(number)])
    texts = {reply["id"]: reply["text"] for reply in client.read_all(len(numbers))}
    assert texts == {index: str(number) for index, number in enumerate(numbers)}


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"logit_bias": only(END)}, "xx"),
        ({"logit_bias": only(END), "min_tokens": 3}, "xxx"),
        ({"logit_bias": only(END), "min_tokens": 9}, "xxxxx"),
        ({"logit_bias": only(END), "ignore_eos": True}, "xxxxx"),
        ({"logit_bias": only(ord("!")), "stop_tokens": [ord("!")]}, "xx"),
    ],
)
def test_a_stop_token_waits_until_the_output_is_whole(client, options, text):
    (reply,) = choices(client, regex="x{2,5}", **options)
    assert (reply["text"], reply["finish_reason"]) == (text, "stop")


def test_no_stop_cuts_a_constrained_output_short(client):
    options = {"choice": ["xyz"], "stop": "y", "stop_tokens": [list(b"xy")]}
    assert client.ask("generate", prompt="x", **options)["text"] == "xyz"


def test_options_that_ban_what_the_constraint_needs_are_an_error(client):
    error = client.error("generate", prompt="x", choice=["xy"], bad_words=[ord("y")])
    assert error["code"] == "no_token"


@pytest.mark.parametrize(
    ("options", "field", "words"),
    [
        ({"regex": "a", "choice": ["a"]}, "choice", '"regex" or "choice", not both'),
        ({"grammar": "root ::= missing"}, "grammar", "missing"),
        ({"regex": "(a"}, "regex", "cannot be enforced"),
        ({"regex": 5}, "regex", "a string"),
        ({"choice": []}, "choice", "at least one"),
        ({"choice": ["a"] * 4097}, "choice", "4096"),
        ({"response_format": "json"}, "response_format", "json_object"),
        ({"response_format": {"type": "xml"}}, "response_format", '"xml"'),
        ({"response_format": {"type": "json_schema"}}, "response_format", "null as the schema"),
        ({"response_format": response_format({"contains": {}})}, "response_format", "contains"),
    ],
)
def test_a_bad_constraint_is_refused_with_its_field_and_cause(client, options, field, words):
    error = client.error("generate", prompt="x", **options)
    assert (error["code"], error["field"]) == ("invalid_request", field)
    assert words in error["message"]


def test_the_command_line_takes_constraints_and_keeps_a_schemas_order(daemon):
    def generate(*flags):
        return run("generate", "--connect", daemon.addresses()[0], *flags, "x")

    assert generate("--choice", "yes", "--choice", "no")[1] in ("yes\n", "no\n")
    assert re.fullmatch(r"\d{4}\n", generate("--regex", r"\d{4}")[1])
    form = json.dumps(ORDER["response_format"])
    status, text, _ = generate("--response-format", form, "--seed", 1, "--max-tokens", 12)
    assert (status, text.split('"')[1]) == (0, "id")
    assert generate("--regex", "a", "--choice", "a")[0] == 2


def test_neither_a_known_constraint_nor_an_expired_request_waits_for_compilations(client):
    known = {"op": "generate", "prompt": "x", "max_tokens": 0, "choice": ["known"]}
    client.replies(**known)
    for index in range(8):
        client.send(id=index, **known | {"choice": None, "regex": f"[ab]*a[ab]{{11}}{index}"})
    client.send(id="known", **known)
    client.send(id="late", **known | {"choice": ["new"], "timeout_ms": 1})
    replies = {reply["id"]: reply for reply in client.read_all(10)}
    assert list(replies)[-1] == 7
    assert replies["known"]["finish_reason"] == "length"
    assert replies["late"]["error"]["code"] == "deadline_exceeded"
