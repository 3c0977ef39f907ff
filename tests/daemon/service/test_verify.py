"""The op verify and its command. The true replies come from generating."""

import json

import pytest
from harness import run
from tiny_families import write_family

SAMPLED = {"prompt": "Once upon", "max_tokens": 300, "seed": 5, "ignore_eos": True, "logprobs": 0}
LETTERS = SAMPLED | {"regex": "[a-z ]{150}", "ignore_eos": False}


def cycles(client):
    return client.ask("status")["totals"]["cycles"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 0},
        {"top_k": 9, "top_p": 0.8, "repetition_penalty": 1.4, "presence_penalty": 0.5},
        {"bad_words": [[5, 6], "a"], "logit_bias": {"5": 3}, "min_tokens": 20},
        {"stop_tokens": [7, 8, 9, 10, 11, 12]},
        {"stop": ["e", "t"]},
        LETTERS,
        {"max_tokens": 1},
        {"max_tokens": 0},
    ],
)
def test_a_true_reply_is_verified_in_a_few_cycles(client, options):
    request = SAMPLED | options
    reply = client.ask("generate", **request)
    client.wait_until_idle()
    before = cycles(client)
    verdict = client.ask("verify", reply=reply, **request)
    assert (verdict["verified"], verdict["fingerprint"]) == (True, reply["fingerprint"])
    assert verdict["usage"]["completion_tokens"] == len(reply["tokens"])
    assert cycles(client) - before <= 8


@pytest.mark.parametrize("place", [0, 1, 71, 72, 299])
def test_one_changed_token_is_named(client, place):
    true = client.ask("generate", **SAMPLED)["tokens"]
    changed = list(true)
    changed[place] ^= 1
    verdict = client.ask("verify", reply=changed, **SAMPLED)
    found = verdict["difference"]
    assert (verdict["verified"], found["kind"], found["index"]) == (False, "token", place)
    assert (found["given"]["token"], found["expected"]["token"]) == (changed[place], true[place])
    assert client.ask("generate", **SAMPLED)["tokens"] == true


def test_a_reply_must_end_where_the_model_does_unless_it_was_cancelled(client):
    true = client.ask("generate", **SAMPLED)["tokens"]
    short = client.ask("verify", reply=true[:100], **SAMPLED)["difference"]
    assert (short["index"], short["given"], short["expected"]["token"]) == (100, None, true[100])
    cancelled = {"tokens": true[:100], "finish_reason": "cancelled"}
    assert client.ask("verify", reply=cancelled, **SAMPLED)["verified"]
    long = client.ask("verify", reply=true, **SAMPLED | {"stop_tokens": [true[:2]]})["difference"]
    assert (long["index"], long["expected"]) == (2, None)


def test_another_seed_choice_or_quantisation_is_caught(client, serve):
    first, second = client.replies(op="generate", n=2, **SAMPLED)
    assert client.ask("verify", reply=second, n=2, **SAMPLED)["verified"]
    assert not client.ask("verify", reply=second["tokens"], **SAMPLED)["verified"]
    assert not client.ask("verify", reply=first, **SAMPLED | {"seed": 6})["verified"]

    other = serve("--weights", "q8").connect()
    assert not other.ask("verify", reply=first["tokens"], **SAMPLED)["verified"]
    forced = SAMPLED | {"logit_bias": {"65": 100}}
    found = other.ask("verify", reply=client.ask("generate", **forced), **forced)["difference"]
    assert (found["kind"], found["index"]) == ("logprob", 0)


@pytest.mark.parametrize("options", [LETTERS, LETTERS | {"stop": ["q"]}, {"max_tokens": 40}])
def test_a_text_alone_is_verified_whatever_tokens_it_was_written_in(client, options):
    request = SAMPLED | options
    reply = client.ask("generate", **request)
    text = reply["text"]
    verdict = client.ask("verify", reply=text, **request)
    assert verdict["verified"]
    assert verdict["usage"]["completion_tokens"] == len(reply["tokens"])
    place = len(text) // 2
    wrong = text[:place] + "#" + text[place + 1 :]
    for claim in (wrong, reply | {"text": wrong}):
        found = client.ask("verify", reply=claim, **request)["difference"]
        assert (found["kind"], found["offset"]) == ("text", len(text[:place].encode()))


@pytest.mark.parametrize("family", ["gemma3", "qwen3.5"])
def test_windows_and_recurrent_states_are_left_sound(family, reference, serve, tmp_path):
    folder = write_family(family, reference.write(tmp_path))
    client = serve("--model", folder, "--weights", "f32", "--max-rows", 40).connect()
    true = client.ask("generate", cache_salt="apart", **SAMPLED)["tokens"]
    assert not client.ask("verify", reply=[*true[:90], true[90] ^ 1, *true[91:]], **SAMPLED)[
        "verified"
    ]
    assert client.ask("verify", reply=true, **SAMPLED)["verified"]
    prompt = client.ask("tokenize", text=SAMPLED["prompt"])["tokens"] + true[:150]
    later = SAMPLED | {"prompt": prompt, "max_tokens": 150}
    assert client.ask("generate", **later)["tokens"] == true[150:]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"reply": None}, "reply"),
        ({"reply": {"seed": 1}}, "reply"),
        ({"reply": [10**6]}, "reply"),
        ({"reply": {"tokens": [1], "logprobs": [0, 0]}}, "reply"),
        ({"reply": [1], "seed": None}, "seed"),
        ({"reply": [1], "prompt": None, "prompts": ["a", "b"]}, "prompts"),
    ],
)
def test_a_bad_claim_is_refused_by_name(client, fields, field):
    assert client.error("verify", **SAMPLED | fields)["field"] == field


def test_the_command_takes_a_streamed_reply_and_says_where_it_differs(daemon, client, tmp_path):
    request = tmp_path / "request.json"
    request.write_text("\ufeff" + json.dumps(SAMPLED | {"seed": None}, indent=1), newline="\r\n")
    pieces = client.replies(op="generate", stream=True, **SAMPLED)
    command = ("verify", "--connect", daemon.addresses()[0], request, "-")
    status, output, _ = run(*command, stdin="\n".join(map(json.dumps, pieces)).encode())
    assert (status, "all 300 tokens" in output) == (0, True)
    pieces[0]["tokens"][0] ^= 1
    status, _, errors = run(*command, stdin="\n".join(map(json.dumps, pieces)).encode())
    assert (status, "at token 0" in errors) == (1, True)
