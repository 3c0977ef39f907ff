"""Each architecture at f32 against what scripts/reference/make_family_values.py got."""

import json
from pathlib import Path

import pytest
from harness import Daemon
from tiny_families import FAMILIES, write_family

TINY = json.loads((Path(__file__).parent / "families.json").read_bytes())
SMOLLM2 = json.loads((Path(__file__).parent / "smollm2.json").read_bytes())


def check_scores(client, family):
    (wanted,) = [case["logprobs"] for case in TINY["scores"] if case["family"] == family]
    got = client.ask("score", prompt=TINY["tokens"])["logprobs"]
    assert got[1:] == pytest.approx(wanted, rel=0, abs=1e-3)


def test_a_tiny_gpt2_is_within_a_thousandth_of_transformers(client):
    check_scores(client, "gpt2")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_tiny_model_is_within_a_thousandth_of_transformers(family, reference, serve, tmp_path):
    folder = write_family(family, reference.write(tmp_path))
    check_scores(serve("--model", folder).connect(), family)


@pytest.fixture(scope="module")
def smollm2():
    daemon = Daemon("--model", SMOLLM2["model"], "--weights", "f32")
    try:
        yield daemon.connect()
    finally:
        daemon.close()


def test_smollm2_scores_a_text_within_a_thousandth(smollm2):
    case = SMOLLM2["score"]
    reply = smollm2.ask("score", prompt=case["text"])
    assert reply["tokens"] == case["tokens"]
    assert reply["logprobs"][1:] == pytest.approx(case["logprobs"], rel=0, abs=1e-3)


def test_smollm2_answers_chats_with_the_same_64_greedy_tokens(smollm2):
    cases = SMOLLM2["greedy"]
    greedy = {"op": "generate", "max_tokens": 64, "temperature": 0, "ignore_eos": True}
    for number, case in enumerate(cases):
        smollm2.send(id=number, messages=case["messages"], **greedy)
    replies = sorted(smollm2.read_all(len(cases)), key=lambda reply: reply["id"])
    assert [reply.get("tokens", reply) for reply in replies] == [case["tokens"] for case in cases]
    assert [r["usage"]["prompt_tokens"] for r in replies] == [len(c["prompt"]) for c in cases]
