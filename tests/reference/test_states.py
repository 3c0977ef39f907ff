"""The promises that a recurrent state or a window could break."""

import random
import re

import pytest
from harness import run
from tiny_families import config_of, random_tensors, write_family, write_model

# With few tokens to choose from, the output repeats itself, so drafts are made and some accepted.
SAMPLING = {
    "max_tokens": 70,
    "logprobs": 0,
    "seed": 1,
    "ignore_eos": True,
    "logit_bias": {"5": 14, "6": 13},
}


@pytest.fixture(params=["qwen3.5", "lfm2", "gemma4"])
def family(request):
    return request.param


@pytest.fixture
def model(family, reference, tmp_path):
    (tmp_path / "model").mkdir()
    return write_family(family, reference.write(tmp_path / "model"))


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


def test_the_bits_are_the_same_under_drafts_chunks_and_preemption(family, model, serve):
    prompts = [tokens(length, length) for length in (1, 2, 15, 16, 41, 150)]
    plain = serve("--model", model, "--speculation", 0).connect()
    wanted = [generate(plain, [prompt])[0][0] for prompt in prompts]

    drafting = serve("--model", model, "--speculation", 16).connect()
    assert [generate(drafting, [prompt])[0][0] for prompt in prompts] == wanted
    totals = drafting.ask("status")["totals"]
    assert 0 < totals["kept_guesses"] < totals["guesses"]

    memory = "96K" if family == "gemma4" else "64K"
    cramped = serve(
        "--model", model, "--max-rows", 7, "--context", 256, "--kv-memory", memory
    ).connect()
    assert generate(cramped, prompts)[0] == wanted
    assert cramped.ask("status")["totals"]["set_aside"] > 0


@pytest.mark.parametrize(
    ("family", "kernels"), [("qwen3.5", "gpu"), ("lfm2", "gpu"), ("gemma4", "gpu")]
)
def test_the_bits_are_the_same_from_a_pack(model, kernels, serve, tmp_path):
    prompts = [tokens(length, length) for length in (41, 150)]
    wanted = generate(serve("--model", model).connect(), prompts)[0]
    assert run("pack", "--model", model, "--output", tmp_path / "pack")[0] == 0
    client = serve("--model", tmp_path / "pack", "--kernels", kernels).connect()
    assert generate(client, prompts)[0] == generate(client, prompts)[0] == wanted


def test_a_constraint_holds_with_drafts_and_from_the_cache(model, serve):
    request = {"prompt": tokens(100, 1), "regex": "(ab|cd){20}", "seed": 1, "max_tokens": 50}
    wanted = serve("--model", model, "--speculation", 0).connect().ask("generate", **request)
    assert re.fullmatch(request["regex"], wanted["text"])
    client = serve("--model", model, "--speculation", 16).connect()
    replies = [client.ask("generate", **request) for _ in range(2)]
    assert [reply["tokens"] for reply in replies] == [wanted["tokens"]] * 2
    assert replies[1]["usage"]["cached_tokens"] >= 80


def test_an_update_leaves_nothing_of_the_old_state(family, model, reference, serve, tmp_path):
    config = config_of(family)
    changed = {name: values * 0.75 for name, values in random_tensors(config).items()}
    (tmp_path / "other").mkdir()
    other = write_model(reference.write(tmp_path / "other"), config, changed)
    client, prompts = serve("--model", model).connect(), [tokens(100, 1)]
    before = generate(client, prompts)
    client.ask("update", path=str(other))
    assert (
        before != generate(client, prompts) == generate(serve("--model", other).connect(), prompts)
    )


@pytest.mark.parametrize("family", ["mistral", "gemma4"])
def test_a_window_needs_no_blocks_for_the_rest_of_the_context(model, serve):
    prompts = [tokens(900, 1)]
    wanted = generate(serve("--model", model).connect(), prompts)[0]
    client = serve("--model", model, "--max-tasks", 1, "--max-rows", 16, "--depth", 2).connect()
    assert client.ask("status")["cache"]["window_blocks"] * 16 < 250
    assert generate(client, prompts) == (wanted, [0])
    assert generate(client, prompts) == (wanted, [896])


@pytest.mark.parametrize("keeps_reply", [True, False])
@pytest.mark.parametrize("clients", [1, 16])
def test_a_later_turn_computes_little_more_than_its_new_tokens(model, serve, clients, keeps_reply):
    client = serve("--model", model, "--max-tasks", 16).connect()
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


def test_a_shared_start_is_cached_from_its_third_use(model, serve):
    client = serve("--model", model).connect()
    prompts = [tokens(70, 0) + tokens(160, seed) for seed in (1, 2, 3)]
    runs = [generate(client, [prompt]) for prompt in prompts]
    assert [cached for _, cached in runs] == [[0], [0], [64]]
    assert runs[2][0] == generate(client, prompts[2:], cache_salt="fresh")[0]


def test_requests_that_arrive_together_compute_a_shared_start_twice(model, serve):
    prompts = [tokens(300, 0) + tokens(160, seed) for seed in range(1, 7)]
    _, cached = generate(serve("--model", model).connect(), prompts)
    assert sorted(cached) == [0, 0, 288, 288, 288, 288]


def test_an_audit_does_not_depend_on_the_chunks(model, tmp_path):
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
        assert run("generate", "--model", model, *flags, "the dog " * 5)[0] == 0
    assert run("audit", "diff", tmp_path / "5", tmp_path / "64")[0] == 0
