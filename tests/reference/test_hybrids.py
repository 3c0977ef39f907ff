"""The promises that a recurrent state could break. test_families.py checks the numbers."""

import random

import pytest
from harness import run
from tiny_families import write_family

# With few tokens to choose from, the output repeats itself, so drafts are made and some accepted.
SAMPLING = {
    "max_tokens": 70,
    "logprobs": 0,
    "seed": 1,
    "ignore_eos": True,
    "logit_bias": {"5": 14, "6": 13},
}


@pytest.fixture(params=["qwen3.5", "lfm2"])
def hybrid(request, reference, tmp_path):
    return write_family(request.param, reference.write(tmp_path))


def tokens(count, seed):
    return random.Random(seed).choices(range(256), k=count)


def generate(client, prompts, **options):
    """The tokens, their log-probabilities and the cached tokens of requests sent together."""
    for index, prompt in enumerate(prompts):
        client.send(op="generate", id=index, prompt=prompt, **SAMPLING, **options)
    replies = sorted(client.read_all(len(prompts)), key=lambda reply: reply["id"])
    return [(r["tokens"], r["logprobs"]) for r in replies], [
        r["usage"]["cached_tokens"] for r in replies
    ]


def test_the_bits_are_the_same_under_drafts_chunks_preemption_and_from_a_pack(
    hybrid, serve, tmp_path
):
    prompts = [tokens(length, length) for length in (1, 2, 15, 16, 41, 150)]
    plain = serve("--model", hybrid, "--speculation", 0).connect()
    wanted = [generate(plain, [prompt])[0][0] for prompt in prompts]

    drafting = serve("--model", hybrid, "--speculation", 16).connect()
    assert [generate(drafting, [prompt])[0][0] for prompt in prompts] == wanted
    totals = drafting.ask("status")["totals"]
    assert 0 < totals["kept_guesses"] < totals["guesses"]

    cramped = serve(
        "--model", hybrid, "--max-rows", 7, "--context", 256, "--kv-memory", "64K"
    ).connect()
    assert generate(cramped, prompts)[0] == wanted
    assert cramped.ask("status")["totals"]["set_aside"] > 0

    assert run("pack", "--model", hybrid, "--output", tmp_path / "pack")[0] == 0
    for flags in [(hybrid, "--kernels", "gpu"), (tmp_path / "pack",)]:
        client = serve("--model", *flags).connect()
        assert generate(client, prompts[-2:])[0] == generate(client, prompts[-2:])[0] == wanted[-2:]


@pytest.mark.parametrize("keeps_reply", [True, False])
@pytest.mark.parametrize("clients", [1, 16])
def test_a_later_turn_computes_little_more_than_its_new_tokens(hybrid, serve, clients, keeps_reply):
    client = serve("--model", hybrid, "--max-tasks", 16).connect()
    prompts = [tokens(100 + index, index) for index in range(clients)]
    results, _ = generate(client, prompts)
    for turn in range(2):
        known = [
            prompt + reply if keeps_reply else prompt[:-5]
            for prompt, (reply, _) in zip(prompts, results, strict=True)
        ]
        prompts = [start + tokens(30, 99 + turn) for start in known]
        results, cached = generate(client, prompts)
        again = [len(start) - count for start, count in zip(known, cached, strict=True)]
        assert set(again) <= set(range(32))
    assert (results, [0] * clients) == generate(client, prompts, cache_salt="fresh")


def test_a_shared_start_is_cached_from_its_third_use(hybrid, serve):
    client = serve("--model", hybrid).connect()
    prompts = [tokens(70, 0) + tokens(60, seed) for seed in (1, 2, 3)]
    runs = [generate(client, [prompt]) for prompt in prompts]
    assert [cached for _, cached in runs] == [[0], [0], [64]]
    assert runs[2][0] == generate(client, prompts[2:], cache_salt="fresh")[0]


def test_requests_that_arrive_together_compute_a_shared_start_twice(hybrid, serve):
    prompts = [tokens(300, 0) + tokens(60, seed) for seed in range(1, 7)]
    _, cached = generate(serve("--model", hybrid).connect(), prompts)
    assert sorted(cached) == [0, 0, 288, 288, 288, 288]


def test_an_audit_does_not_depend_on_the_chunks(hybrid, tmp_path):
    for rows in (5, 64):
        flags = (
            "--audit",
            tmp_path / str(rows),
            "--max-rows",
            rows,
            "--seed",
            1,
            "--max-tokens",
            20,
        )
        assert run("generate", "--model", hybrid, *flags, "the dog " * 5)[0] == 0
    assert run("audit", "diff", tmp_path / "5", tmp_path / "64")[0] == 0
