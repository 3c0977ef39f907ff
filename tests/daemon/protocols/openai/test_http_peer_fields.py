"""The fields that vLLM and llama.cpp add to OpenAI's API are obeyed, or refused by name."""

import re

import pytest
from scripted import ASK, TOOLS, TOWN
from tiny_model import CONTEXT, END, VOCABULARY

CHAT = "/v1/chat/completions"


def choices(web, **fields):
    return web.complete(**{"prompt": "abc", "seed": 1, "max_tokens": 40} | fields)["choices"]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"max_tokens": None, "n_predict": 3}, {"max_tokens": 3}),
        (
            {"max_tokens": -1, "logit_bias": {END: -3}},
            {"max_tokens": CONTEXT, "logit_bias": {END: -3}},
        ),
        ({"repeat_penalty": 3, "repeat_last_n": -1}, {"repetition_penalty": 3}),
        ({"repeat_penalty": 3, "repeat_last_n": 0}, {}),
        ({"stop": [""], "grammar": "", "lora": [], "mirostat": 0, "typical_p": 1.0}, {}),
        ({"logit_bias": [[97, 9], [98, False]]}, {"logit_bias": {97: 9, 98: -100}}),
        ({"json_schema": TOWN}, {"guided_json": TOWN}),
        ({"response_format": {"type": "json_object", "schema": TOWN}}, {"guided_json": TOWN}),
        ({"prompt": "xyz012", "truncate_prompt_tokens": 3}, {"prompt": "012"}),
        ({"prompt": "x" * 2000, "truncate_prompt_tokens": -1}, {"prompt": "x" * (CONTEXT - 40)}),
    ],
)
def test_a_peers_spelling_means_what_ours_does(web, theirs, ours):
    assert choices(web, **theirs) == choices(web, **ours)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("lora", [{"id": 0, "scale": 1}]),
        ("mirostat", 2),
        ("typical_p", 0.5),
        ("dry_multiplier", 0.8),
        ("use_beam_search", True),
        ("allowed_token_ids", [1]),
        ("prompt_logprobs", 1),
        ("echo", True),
        ("chat_template", "x"),
        ("reasoning_format", "none"),
        ("reasoning_effort", "some"),
    ],
)
def test_what_would_change_the_result_is_refused_by_name(web, field, value):
    response = web.ask("POST", CHAT, {"messages": ASK, field: value})
    assert (response.status, response.json()["error"]["param"]) == (400, field)


def test_a_grammar_is_enforced(web):
    grammar = 'root ::= item ("," item){2}\nitem ::= [0-9] | "(" [a-c] ")"'
    texts = {choice["text"] for choice in choices(web, grammar=grammar, n=16)}
    assert len(texts) > 4
    assert all(re.fullmatch(r"((\d|\([a-c]\)),){3}", text + ",") for text in texts)


def test_a_suffix_puts_the_gap_between_the_models_markers(thinker):
    prefix, suffix, middle = thinker.tokens("<|fim_prefix|><|fim_suffix|><|fim_middle|>")
    spelled = [prefix, *b"x<|fim_middle|>", suffix, *b"y", middle]
    options = {"logprobs": 0, "max_tokens": 4}
    assert choices(thinker, prompt="x<|fim_middle|>", suffix="y", **options) == choices(
        thinker, prompt=spelled, **options
    )


def test_special_tokens_can_be_left_out_of_the_text(thinker):
    options = {"logit_bias": {thinker.tokens("<|fim_middle|>")[0]: 100}, "max_tokens": 1}
    assert choices(thinker, **options)[0]["text"] == "<|fim_middle|>"
    assert choices(thinker, skip_special_tokens=True, **options)[0]["text"] == ""


def test_tokenize_counts_a_chat_as_the_chat_does(web):
    request = {"messages": ASK, "tools": TOOLS}
    usage = web.ask("POST", CHAT, request | {"max_tokens": 0}).json()["usage"]
    assert web.ask("POST", "/tokenize", request).json()["count"] == usage["prompt_tokens"] > 200


@pytest.mark.parametrize("length", [CONTEXT + 1, 1_000_000])
def test_a_long_prompt_is_refused_in_words_that_clients_know(web, length):
    assert "prompt is too long" in web.post(prompt="x" * length).json()["error"]["message"]


def test_embeddings_take_2048_inputs_and_explain_foreign_ids(web):
    assert len(web.ask("POST", "/v1/embeddings", {"input": ["x"] * 2048}).json()["data"]) == 2048
    error = web.ask("POST", "/v1/embeddings", {"input": [[VOCABULARY + 9000]]}).json()["error"]
    assert error["param"] == "input"
    assert re.search(
        '^"input" has .*another tokenizer.*check_embedding_ctx_length', error["message"]
    )
