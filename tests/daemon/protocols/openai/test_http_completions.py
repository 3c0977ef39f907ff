"""/v1/completions, against the NumPy model and the socket protocol."""

import itertools
import select

import numpy as np
import openai
import pytest
from tiny_model import CONTEXT, END, PIECES, VOCABULARY, TinyModel, decode, only
from web import ENDLESS, MODEL, greedy, message

# Plain text only, so that every token has a text of its own.
LETTERS = only(*b"cdefghij")
SEEDED = {"prompt": "xyz", "seed": 3, "max_tokens": 24, "ignore_eos": True}


def name(token):
    if token == END:
        return "<|endoftext|>"
    return PIECES[token].decode() if token < 128 or token > 255 else f"bytes:\\x{token:02x}"


def joined(chunks):
    """A stream's choices as the unstreamed reply has them."""
    choices = {}
    for part in (part for chunk in chunks for part in chunk["choices"]):
        whole = choices.setdefault(part["index"], part)
        if whole is not part:
            assert whole["finish_reason"] is None
            whole["finish_reason"] = part["finish_reason"]
            whole["text"] += part["text"]
            for key, column in (part["logprobs"] or {}).items():
                whole["logprobs"][key] += column
    return [choices[index] for index in sorted(choices)]


def test_the_openai_client_gets_the_models_greedy_text(web, reference):
    expected = greedy(reference, b"xyz", 16)
    assert END not in expected
    reply = web.openai().completions.create(model=MODEL, prompt="xyz", temperature=0)
    (choice,) = reply.choices
    assert (choice.text, choice.finish_reason, choice.logprobs) == (
        decode(expected),
        "length",
        None,
    )
    assert (reply.object, reply.model) == ("text_completion", MODEL)
    assert reply.system_fingerprint == web.status()["fingerprint"]
    usage = reply.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (3, 16, 19)


def test_the_openai_client_reads_a_stream_with_the_usage_last(web, reference):
    *chunks, last = web.openai().completions.create(
        model=MODEL,
        prompt="xyz",
        temperature=0,
        stream=True,
        stream_options={"include_usage": True},
    )
    assert "".join(chunk.choices[0].text for chunk in chunks) == decode(
        greedy(reference, b"xyz", 16)
    )
    assert [chunk.choices[0].finish_reason for chunk in chunks[-2:]] == [None, "length"]
    assert all(chunk.usage is None and chunk.id == last.id for chunk in chunks)
    assert (last.choices, last.usage.total_tokens) == ([], 19)


def test_the_openai_client_raises_its_own_errors(web):
    create = web.openai().completions.create
    with pytest.raises(openai.NotFoundError, match="serves .*org/tiny"):
        create(model="gpt-4", prompt="x")
    with pytest.raises(openai.BadRequestError, match="1025 tokens.*1024") as caught:
        create(model=MODEL, prompt=[1] * (CONTEXT + 1), stream=True)
    error = caught.value
    assert (error.code, error.param) == ("context_exceeded", "prompt")
    assert error.type == "invalid_request_error"


def test_a_fault_in_mid_stream_is_an_error_event(web, shared_device):
    with pytest.raises(openai.APIError, match="device failed"):
        stream = web.openai().completions.create(
            model=MODEL, prompt="x", stream=True, extra_body=ENDLESS
        )
        next(stream)
        shared_device.inject("failed_enqueue")
        list(stream)
    assert web.complete(**SEEDED)["usage"]["completion_tokens"] == 24


def test_a_prompt_list_and_a_stream_give_each_prompts_seed(web):
    whole = web.complete(prompt=["x", "x"])
    chunks = web.post(prompt=["x", "x"], stream=True).events()
    last_chunks = {chunk["choices"][0]["index"]: chunk for chunk in chunks}
    seeds = [*whole["seeds"], last_chunks[0]["seed"], last_chunks[1]["seed"]]
    assert len(set(seeds)) == 4
    for seed, choice in zip(seeds, whole["choices"] + joined(chunks), strict=True):
        assert web.complete(prompt="x", seed=seed)["choices"][0]["text"] == choice["text"]


def test_a_prompt_list_has_one_version_of_the_weights_and_names_it(serve_web, tmp_path):
    web = serve_web()
    admin = web.daemon.connect()
    updates = itertools.cycle([{"path": str(TinyModel(seed=2).write(tmp_path))}, {"revert": True}])
    vectors = {}
    for _ in range(2):
        admin.ask("update", **next(updates))
        alone = web.ask("POST", "/v1/embeddings", {"input": "a"}).json()
        vectors[alone["weights_version"]] = alone["data"][0]["embedding"]
    assert len(vectors) == 2

    wire = web.connect().send(message("POST", "/v1/embeddings", {"input": ["a"] * 1000}))
    while not select.select([wire.socket], [], [], 0)[0]:
        admin.ask("update", **next(updates))
    reply = wire.read().json()
    assert all(item["embedding"] == vectors[reply["weights_version"]] for item in reply["data"])


def test_a_prompt_list_may_not_multiply_long_stops(web):
    stops = ["s" * 1024] * 64
    assert web.post(prompt=["x"] * 16, stop=stops, max_tokens=0).status == 200
    assert web.post(prompt=["x"] * 17, stop=stops).error() == (400, "invalid_request")


def test_every_option_means_what_it_does_on_the_socket(web):
    options = {"temperature": 1.5, "top_k": 40, "top_p": 0.9, "min_p": 0.01, "logprobs": 0}
    options |= {"presence_penalty": 1, "frequency_penalty": -0.5, "repetition_penalty": 1.3}
    options |= {"logit_bias": {"70": 3}, "bad_words": ["q"], **SEEDED}
    expected = web.daemon.connect().ask("generate", **options)
    (choice,) = web.complete(**options)["choices"]
    assert choice["text"] == expected["text"]
    assert choice["logprobs"]["tokens"] == [name(token) for token in expected["tokens"]]
    assert choice["logprobs"]["token_logprobs"] == expected["logprobs"]


def test_the_seed_in_a_reply_replays_it(web):
    first = web.complete(prompt="x", ignore_eos=True)
    again = web.complete(prompt="x", ignore_eos=True, seed=first["seed"])
    assert first["choices"] == again["choices"]
    assert first["id"] != again["id"]


@pytest.mark.parametrize("prompts", [["x", "yz", "w w"], [[1], [2, 3], [4, 5, 6]]])
def test_a_prompt_list_has_each_prompts_choices_in_order(web, prompts):
    options = SEEDED | {"n": 2, "echo": True, "logprobs": 2}
    reply = web.complete(**options | {"prompt": prompts})
    alone = [web.complete(**options | {"prompt": prompt})["choices"] for prompt in prompts]
    expected = [choice for choices in alone for choice in choices]
    assert reply["choices"] == [choice | {"index": i} for i, choice in enumerate(expected)]
    assert len({choice["text"] for choice in expected}) == 6
    assert (reply["usage"]["prompt_tokens"], reply["usage"]["completion_tokens"]) == (6, 6 * 24)

    chunks = web.post(**options | {"prompt": prompts, "stream": True}).events()
    assert all("usage" not in chunk for chunk in chunks)
    indices = [chunk["choices"][0]["index"] for chunk in chunks]
    assert indices != sorted(indices, key=lambda index: index // 2), "the prompts take turns"
    assert joined(chunks) == reply["choices"]


def test_a_bad_prompt_is_named_and_fails_the_whole_request(web):
    response = web.post(**ENDLESS | {"prompt": [[1], [2], [VOCABULARY]], "stream": True})
    assert response.error() == (400, "invalid_request")
    assert response.json()["error"]["message"].startswith("prompt[2]: ")
    assert web.tasks() == 0


def test_scoring_as_lm_evaluation_harness_asks_for_it(web, reference):
    prompts = [[7, *greedy(reference, [7], 5), 9, 200, 201], [END, 5, 6]]
    request = {"echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0, "seed": 1234}
    body = request | {"model": MODEL, "prompt": prompts, "logit_bias": only(END)}
    for _ in range(2):  # The second time, the prefix cache has seen them.
        reply = web.ask("POST", "/v1/completions", body, Authorization="Bearer ").json()
        for prompt, choice in zip(prompts, reply["choices"], strict=True):
            tokens, logprobs = [*prompt, END], choice["logprobs"]
            assert logprobs["tokens"] == [name(token) for token in tokens]
            assert logprobs["token_logprobs"][0] is logprobs["top_logprobs"][0] is None
            scores, tops = logprobs["token_logprobs"][1:], logprobs["top_logprobs"][1:]
            assert scores == pytest.approx(reference.score(tokens), abs=2e-2)
            likeliest = reference.logits(prompt)[:, :VOCABULARY].argmax(-1)
            is_greedy = [
                score == max(top.values()) for score, top in zip(scores, tops, strict=True)
            ]
            assert is_greedy == list(likeliest == tokens[1:])


def test_alternatives_are_the_likeliest_tokens_and_the_actual_one(web, reference):
    order = [int(token) for token in np.argsort(-reference.logits([120])[-1, :VOCABULARY])]
    assert sum(127 < token < 256 for token in order[:20]) > 1, "some that are no text alone"
    reply = web.complete(prompt="x", max_tokens=1, logprobs=20, logit_bias=only(order[-1]))
    (top,) = reply["choices"][0]["logprobs"]["top_logprobs"]
    assert list(top) == [name(token) for token in [*order[:20], order[-1]]]


@pytest.mark.parametrize("logprobs", [None, 0])
@pytest.mark.parametrize("prompt", ["x", "héllo"])
def test_echo_with_no_new_tokens_is_the_prompt_alone(web, prompt, logprobs):
    request = {"prompt": prompt, "echo": True, "max_tokens": 0, "logprobs": logprobs}
    reply = web.complete(**request)
    (choice,) = reply["choices"]
    assert (choice["text"], choice["finish_reason"]) == (prompt, "length")
    assert reply["usage"]["completion_tokens"] == 0
    if logprobs is not None:
        assert len(choice["logprobs"]["tokens"]) == len(prompt.encode())
    assert joined(web.post(stream=True, **request).events()) == [choice]


def test_a_prompt_that_fills_the_context_is_scored(web):
    reply = web.complete(prompt=[1] * CONTEXT, echo=True, logprobs=0, max_tokens=0)
    assert len(reply["choices"][0]["logprobs"]["token_logprobs"]) == CONTEXT


def test_offsets_count_characters(web):
    prompt = [*"é🐈".encode(), 256, 0xF0, ord("z")]
    reply = web.complete(prompt=prompt, echo=True, logprobs=0, max_tokens=2, logit_bias=only(257))
    (choice,) = reply["choices"]
    assert choice["text"] == "é🐈ab\ufffdzabcabc"
    assert choice["logprobs"]["text_offset"] == [0, 0, 1, 1, 1, 1, 2, 4, 5, 6, 9]


def test_a_stream_of_broken_characters_joins_to_the_whole_text(web):
    request = SEEDED | {"max_tokens": 200, "logit_bias": only(0xC3, 0xA9), "logprobs": 0}
    whole = web.complete(**request)["choices"]
    assert {"é", "\ufffd"} == set(whole[0]["text"])
    assert joined(web.post(stream=True, **request).events()) == whole


def test_no_character_in_an_event_can_end_its_line(web):
    prompt = "\u0085\u2028\u2029\r\n\n\x0b\x1c data: [DONE]"
    (chunk,) = web.post(prompt=prompt, echo=True, max_tokens=0, stream=True).events()
    assert chunk["choices"][0]["text"] == prompt


def test_stops_end_a_choice_and_are_not_sent(web):
    request = SEEDED | {"logit_bias": LETTERS}
    text = web.complete(**request)["choices"][0]["text"]
    for stop in ({"stop": text[9:13]}, {"stop_token_ids": [list(text[9:13].encode())]}):
        (choice,) = joined(web.post(stream=True, **request, **stop).events())
        assert (choice["text"], choice["finish_reason"]) == (text[: text.index(text[9:13])], "stop")


def test_usage_counts_cached_tokens(web):
    replies = [web.complete(prompt=[3] * 40, max_tokens=1, cache_salt="usage") for _ in range(2)]
    assert [r["usage"]["prompt_tokens_details"]["cached_tokens"] for r in replies] == [0, 32]


def test_min_tokens_raises_the_default_length(web):
    assert web.complete(prompt="x", min_tokens=30)["usage"]["completion_tokens"] == 30


def test_null_is_the_default_and_extras_are_ignored(web):
    schemas = web.ask("GET", "/openapi.json").json()["components"]["schemas"]
    nulls = dict.fromkeys(schemas["CompletionRequest"]["properties"])
    assert {"stop", "logprobs", "stream_options", "suffix", "model"} < set(nulls)
    request = {"prompt": "x", "seed": 1}
    expected = web.complete(**request)["choices"]
    assert web.complete(**nulls | request)["choices"] == expected
    extras = {"user": "u", "metadata": {"a": [1]}, "suffix": "", "best_of": 1, "stop": []}
    extras |= {"stream_options": {"include_usage": None, "continuous_usage_stats": True}}
    assert web.complete(**extras | request)["choices"] == expected


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("suffix", "end"),
        ("best_of", 2),
        ("guided_grammar", "root ::= a"),
        ("structured_outputs", {"grammar": "root ::= a"}),
        ("regex", "("),
        ("prompt", None),
        ("prompt", []),
        ("prompt", 5),
        ("prompt", [1, "x"]),
        ("prompt", ["x", 1]),
        ("prompt", [[[1]]]),
        ("prompt", [-1]),
        ("prompt", ["x"] * 2049),
        ("n", 0),
        ("logprobs", 21),
        ("logprobs", True),
        ("echo", "yes"),
        ("temperature", -1),
        ("logit_bias", {str(VOCABULARY): 1}),
        ("stream_options", {"include_usage": 1}),
        ("model", 1),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(web, field, value):
    response = web.post(**{"prompt": "x", field: value})
    assert response.error() == (400, "invalid_request")
    error = response.json()["error"]
    assert error["param"] == field
    assert field in error["message"]


def test_a_request_past_its_deadline_gets_408_and_is_not_sent_again(web, shared_device):
    client = web.openai().with_options(max_retries=2)
    with shared_device.held(), pytest.raises(openai.APIStatusError) as caught:
        client.completions.create(model=MODEL, prompt="x", extra_body={"timeout_ms": 20})
    assert (caught.value.status_code, caught.value.code) == (408, "deadline_exceeded")
    assert caught.value.request.headers["x-stainless-retry-count"] == "0"


def test_a_long_reply_comes_in_chunks(web):
    request = {"prompt": [5] * 1000, "echo": True, "logprobs": 20, "max_tokens": 0}
    response = web.post(n=6, **request)
    assert response.headers["Transfer-Encoding"] == "chunked"
    (alone,) = web.complete(**request)["choices"]
    assert response.json()["choices"] == [alone | {"index": index} for index in range(6)]


@pytest.mark.parametrize(
    "form",
    [
        {"regex": "12"},
        {"choice": ["12"]},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": {"const": 12}}}},
        {"structured_outputs": {"json": {"const": 12}, "regex": None}},
        {"structured_outputs": {"regex": "12"}},
        {"structured_outputs": {"choice": ["12"]}},
        {"guided_json": '{"const": 12}'},
        {"guided_regex": "12"},
        {"guided_choice": ["12"]},
    ],
)
def test_a_constraint_under_any_name_holds_for_each_choice_of_each_prompt(web, form):
    choices = web.complete(prompt=["x", "y"], n=2, **form)["choices"]
    assert [(c["text"].strip(), c["finish_reason"]) for c in choices] == [("12", "stop")] * 4
