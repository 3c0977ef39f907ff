"""Each option of `generate` and `score` does what the manual says."""

from collections import Counter

import numpy as np
import pytest
from harness import join
from pytest import approx
from tiny_model import CONTEXT, END, VOCABULARY, decode, only

PROMPT = list(b"The quick brown fox jumps over the lazy dog")
A, B, C = b"abc"
GREEDY = {"prompt": PROMPT, "temperature": 0, "ignore_eos": True}
LETTERS = {"prompt": PROMPT, "logit_bias": only(A, B, C), "temperature": 3, "seed": 1}


def close(values):
    return approx(values, abs=1e-4)


def greedy_tokens(reference, count, adjust=lambda logits, output: None):
    output = []
    for _ in range(count):
        logits = reference.logits(PROMPT + output)[-1, :VOCABULARY]
        adjust(logits, output)
        output.append(int(logits.argmax()))
    return output


def both_ways(client, **request):
    """Streams a request, and checks that the pieces join to the unstreamed result."""
    whole = client.ask("generate", **request)
    streamed = join(client.replies(op="generate", stream=True, **request))
    for key in ("text", "tokens", "finish_reason"):
        assert streamed[key] == whole[key]
    assert streamed["usage"]["completion_tokens"] == len(whole["tokens"])
    return whole


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 0},
        {"temperature": 1e-300},
        {"temperature": 5, "top_k": 1},
        {"temperature": 5, "top_p": 0},
        {"temperature": 5, "top_p": 1e-6},
        {"temperature": 5, "min_p": 1},
    ],
    ids=str,
)
def test_each_way_of_asking_for_the_likeliest_token_gives_it(client, reference, options):
    reply = client.ask("generate", **GREEDY | options, max_tokens=12, logprobs=0)
    assert reply["tokens"] == greedy_tokens(reference, 12)
    assert reply["logprobs"] == close(reference.score(PROMPT + reply["tokens"])[-12:])
    assert reply["finish_reason"] == "length"
    assert reply["usage"]["prompt_tokens"] == len(PROMPT)


@pytest.mark.parametrize(
    "penalty",
    [{"repetition_penalty": 1.7}, {"presence_penalty": -1.5}, {"frequency_penalty": -0.4}],
    ids=str,
)
def test_penalties_change_the_choice_but_not_the_logprobs(client, reference, penalty):
    def adjust(logits, output):
        factor = penalty.get("repetition_penalty", 1)
        for token in set(PROMPT + output):
            logits[token] *= factor if logits[token] < 0 else 1 / factor
        for token, count in Counter(output).items():
            logits[token] -= penalty.get("presence_penalty", 0)
            logits[token] -= penalty.get("frequency_penalty", 0) * count

    reply = client.ask("generate", **GREEDY, **penalty, max_tokens=30, logprobs=0)
    assert reply["tokens"] == greedy_tokens(reference, 30, adjust) != greedy_tokens(reference, 30)
    assert reply["logprobs"] == close(reference.score(PROMPT + reply["tokens"])[-30:])


def test_alternatives_entropy_and_labels_are_the_models_own(client, reference):
    reply = client.ask(
        "generate", **LETTERS, max_tokens=4, logprobs=20, entropy=True, labels=["ab", 7]
    )
    rows = reference.logprobs(PROMPT + reply["tokens"])[len(PROMPT) - 1 : -1]
    assert reply["entropy"] == close(-(np.exp(rows) * rows).sum(-1))
    assert np.array(reply["label_logprobs"]) == close(rows[:, [256, 7]])
    for row, top in zip(rows, reply["top_logprobs"], strict=True):
        tokens = [entry["token"] for entry in top]
        assert tokens == list(np.argsort(-row[:VOCABULARY])[:20])
        assert [entry["logprob"] for entry in top] == close(row[tokens])
        assert all(e["text"] == decode([e["token"]]) for e in top if e["token"] != END)


def test_rows_beyond_the_tokenizer_are_never_sampled(client):
    reply = client.ask("generate", prompt="x", temperature=1e9, max_tokens=300, ignore_eos=True)
    assert len(set(reply["tokens"])) > 100
    assert max(reply["tokens"]) < VOCABULARY


def test_a_request_with_no_seed_gets_one_that_replays_it(client):
    request = {"prompt": "x", "max_tokens": 20, "ignore_eos": True}
    first, second = client.ask("generate", **request), client.ask("generate", **request)
    assert 0 <= first["seed"] < 2**53
    assert first["tokens"] != second["tokens"]
    assert client.ask("generate", **request, seed=first["seed"])["tokens"] == first["tokens"]


def test_choices_differ_from_each_other_and_are_the_same_every_time(client):
    def choices(stream):
        replies = client.replies(op="generate", **LETTERS, n=4, max_tokens=20, stream=stream)
        assert replies[-1]["usage"]["completion_tokens"] == 80
        assert replies[-1]["usage"]["prompt_tokens"] == len(PROMPT)
        whole = [join([reply for reply in replies if reply["index"] == i]) for i in range(4)]
        assert [choice["finish_reason"] for choice in whole] == ["length"] * 4
        return [choice["text"] for choice in whole]

    assert choices(stream=False) == choices(stream=True)
    assert len(set(choices(stream=False))) == 4


@pytest.mark.parametrize("seed", range(4))
def test_streamed_pieces_are_whole_characters(client, seed):
    bias = only(*"é🐱x".encode())
    reply = both_ways(client, prompt="x", logit_bias=bias, temperature=9, seed=seed, max_tokens=150)
    assert reply["text"] == decode(reply["tokens"])
    assert {"é", "\ufffd"} <= set(reply["text"])


def test_a_stop_string_of_several_tokens_is_not_sent(client):
    text = client.ask("generate", **LETTERS, max_tokens=100)["text"]
    stop = text[40:46]
    reply = both_ways(client, **LETTERS, max_tokens=100, stop=[stop, "zz"])
    assert reply["text"] == text[: text.index(stop)]
    assert decode(reply["tokens"]) == reply["text"] + stop
    assert reply["finish_reason"] == "stop"


def test_text_held_back_for_a_stop_is_delivered_at_the_end(client):
    request = {"prompt": "x", "logit_bias": only(A), "max_tokens": 3}
    for stop in ({"stop": "aaab"}, {"stop_tokens": [[A, A, A, B]]}):
        reply = both_ways(client, **request, **stop)
        assert (reply["text"], reply["finish_reason"]) == ("aaa", "length")


@pytest.mark.parametrize("length", [1, 5])
def test_stop_tokens_count_but_add_no_text(client, length):
    text = client.ask("generate", **LETTERS, max_tokens=100)["text"]
    stop = text[40 : 40 + length]
    reply = both_ways(client, **LETTERS, max_tokens=100, stop_tokens=[list(stop.encode())])
    assert reply["text"] == text[: text.index(stop)]
    assert decode(reply["tokens"]) == reply["text"] + stop
    assert reply["finish_reason"] == "stop"


def test_the_end_token_stops_unless_it_is_ignored(client):
    request = {"prompt": "x", "logit_bias": only(END), "max_tokens": 3}
    ended = both_ways(client, **request)
    assert (ended["tokens"], ended["text"], ended["finish_reason"]) == ([END], "", "stop")
    ignored = both_ways(client, **request, ignore_eos=True)
    assert (ignored["tokens"], ignored["finish_reason"]) == ([END] * 3, "length")


def test_nothing_stops_a_generation_before_min_tokens(client):
    request = {"prompt": "x", "min_tokens": 5, "max_tokens": 20}
    assert client.ask("generate", **request, logit_bias=only(END))["tokens"].index(END) == 5
    for stop in ({"stop": "aa"}, {"stop_tokens": [[A, A]]}):
        reply = both_ways(client, **request, **stop, logit_bias=only(A))
        assert (reply["tokens"], reply["text"]) == ([A] * 6, "aaaa")


def test_bad_words_are_never_generated(client):
    request = LETTERS | {"max_tokens": 100}
    free = client.ask("generate", **request)["text"]
    banned = client.ask("generate", **request, bad_words=["cc", [B, A]])["text"]
    assert "cc" in free and "ba" in free
    assert "cc" not in banned and "ba" not in banned


def test_a_bad_word_is_also_banned_after_a_space(client):
    request = {"prompt": "x", "max_tokens": 1, "logit_bias": only(258)}
    assert client.ask("generate", **request)["text"] == " a"
    assert client.ask("generate", **request, bad_words="a")["text"] != " a"


def test_banning_every_token_is_an_error(client):
    error = client.error("generate", prompt="x", bad_words=list(range(VOCABULARY)))
    assert error["code"] == "no_token"


def test_an_empty_prompt_starts_from_the_start_token(client, reference):
    for prompt in ("", []):
        reply = client.ask("generate", prompt=prompt, max_tokens=1, logprobs=0)
        assert reply["logprobs"] == close(reference.score([END, *reply["tokens"]]))


def test_the_context_is_used_to_its_last_position_and_no_further(client):
    def generated(prompt_tokens, **options):
        reply = client.ask("generate", prompt=[A] * prompt_tokens, ignore_eos=True, **options)
        assert reply["finish_reason"] == "length"
        return len(reply["tokens"])

    assert generated(CONTEXT - 1, max_tokens=1) == 1
    assert generated(CONTEXT - 3, max_tokens=10**6, min_tokens=10) == 3
    assert generated(CONTEXT - 3) == 3
    assert generated(CONTEXT) == 0
    assert generated(5, max_tokens=0) == 0
    assert len(client.ask("score", prompt=[A] * CONTEXT)["logprobs"]) == CONTEXT
    for op in ("generate", "score"):
        error = client.error(op, prompt=[A] * (CONTEXT + 1))
        assert error["code"] == "context_exceeded"
        assert str(CONTEXT + 1) in error["message"] and str(CONTEXT) in error["message"]


def test_score_gives_each_tokens_logprob_and_the_loss(client, reference):
    tokens = PROMPT + greedy_tokens(reference, 5)
    expected = reference.score(tokens)
    likeliest = reference.logits(tokens)[:-1, :VOCABULARY].argmax(-1)
    reply = client.ask("score", prompt=tokens)
    assert reply["tokens"] == tokens
    assert reply["logprobs"] == close([None, *expected])
    assert reply["greedy"] == [None, *(likeliest == tokens[1:])]
    assert reply["loss"] == close(-np.mean(expected))
    assert reply["perplexity"] == approx(np.exp(-np.mean(expected)), rel=1e-4)


def test_score_from_leaves_earlier_tokens_unscored(client):
    whole = client.ask("score", prompt=PROMPT, entropy=True)
    part = client.ask("score", prompt=PROMPT, entropy=True, score_from=40)
    for key in ("logprobs", "greedy", "entropy"):
        assert part[key] == [None] * 40 + whole[key][40:]
    assert part["loss"] == close(-np.mean(whole["logprobs"][40:]))


def test_a_single_token_has_no_score(client):
    reply = client.ask("score", prompt="x")
    assert (reply["logprobs"], reply["greedy"], reply["loss"]) == ([None], [None], None)


@pytest.mark.parametrize(("max_tokens", "n"), [(0, 1), (0, 2), (3, 1), (3, 2)])
def test_generate_can_score_its_prompt(client, max_tokens, n):
    request = {"op": "generate", **LETTERS, "max_tokens": max_tokens, "n": n}
    plain = client.replies(**request)
    scored = client.replies(**request, score_prompt=True)
    assert [reply["tokens"] for reply in scored] == [reply["tokens"] for reply in plain]
    assert scored[-1]["prompt"]["logprobs"] == client.ask("score", prompt=PROMPT)["logprobs"]
    assert scored[-1]["usage"]["completion_tokens"] == max_tokens * n


def test_a_cached_prefix_is_reported_and_is_kept_within_its_salt(client):
    def generate(salt):
        return client.ask("generate", **GREEDY, max_tokens=4, logprobs=0, cache_salt=salt)

    cold, warm, other = generate("one"), generate("one"), generate("two")
    assert [reply["usage"]["cached_tokens"] for reply in (cold, warm, other)] == [0, 32, 0]
    assert cold["logprobs"] == warm["logprobs"] == other["logprobs"]


def test_scoring_a_cached_prompt_gives_the_full_list_again(client):
    first, second = (client.ask("score", prompt=PROMPT * 8)["logprobs"] for _ in range(2))
    assert first == second
    assert None not in second[1:]


def test_generating_and_scoring_give_the_same_bits(client):
    reply = client.ask("generate", prompt=PROMPT, max_tokens=80, ignore_eos=True, logprobs=0)
    scored = client.ask("score", prompt=PROMPT + reply["tokens"], cache_salt="cold")
    assert scored["logprobs"][len(PROMPT) :] == reply["logprobs"]


def test_the_depth_changes_no_bit(serve, client):
    stop = client.ask("generate", **LETTERS, max_tokens=100)["text"][40:46]
    penalties = {"repetition_penalty": 1.3, "presence_penalty": 0.5, "frequency_penalty": 0.5}
    requests = [
        {"prompt": PROMPT, "seed": 2, "top_p": 0.9, "ignore_eos": True, **penalties},
        {**LETTERS, "stop": stop},
    ]

    def results(depth):
        other = serve("--depth", depth).connect()
        assert other.ask("status")["depth"] == depth
        replies = [other.ask("generate", **each, max_tokens=100, logprobs=2) for each in requests]
        return [{key: reply[key] for key in reply.keys() - {"timings"}} for reply in replies]

    assert results(1) == results(2) == results(8)


def test_the_models_generation_config_gives_the_defaults(serve, reference, tmp_path):
    (reference.write(tmp_path) / "generation_config.json").write_text('{"top_k": 1}')
    client = serve("--model", tmp_path).connect()
    request = {"prompt": PROMPT, "max_tokens": 12, "ignore_eos": True, "seed": 1}
    assert client.ask("generate", **request)["tokens"] == greedy_tokens(reference, 12)
    assert client.ask("generate", **request, top_k=0)["tokens"] != greedy_tokens(reference, 12)
