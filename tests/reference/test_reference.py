"""coild at f32 against the values that scripts/reference/make_values.py got from transformers."""

import json
from pathlib import Path

import pytest
from harness import Daemon


@pytest.fixture(scope="module", params=["distilgpt2", "gpt2"])
def values(request):
    return json.loads((Path(__file__).parent / f"{request.param}.json").read_bytes())


@pytest.fixture(scope="module")
def client(values):
    daemon = Daemon("--model", values["model"], "--weights", "f32")
    try:
        yield daemon.connect()
    finally:
        daemon.close()


def test_log_probabilities_are_within_a_thousandth_on_prompts_of_1_to_1024_tokens(client, values):
    lengths = [len(case["tokens"]) for case in values["scores"]]
    assert (min(lengths), max(lengths)) == (1, 1024)
    for case in values["scores"]:
        first, *others = client.ask("score", prompt=case["tokens"])["logprobs"]
        assert first is None
        assert others == pytest.approx(case["logprobs"], rel=0, abs=1e-3), len(case["tokens"])


def test_the_64_greedy_tokens_after_20_prompts_are_the_same(client, values):
    cases = values["greedy"]
    assert len(cases) == 20
    greedy = {"op": "generate", "max_tokens": 64, "temperature": 0, "ignore_eos": True}
    # Sent together, the prompts share their cycles, which makes the test several times quicker.
    for number, case in enumerate(cases):
        client.send(id=number, prompt=case["prompt"], **greedy)
    tokens = {reply["id"]: reply.get("tokens", reply) for reply in client.read_all(len(cases))}
    assert tokens == {number: case["tokens"] for number, case in enumerate(cases)}
