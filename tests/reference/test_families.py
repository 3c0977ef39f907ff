"""Each architecture at f32 against what scripts/reference/make_family_values.py got."""

import json
import os
import statistics
from pathlib import Path

import pytest
from harness import Daemon
from tiny_families import FAMILIES, config_of, write_family
from tiny_gguf import metadata_of, tensors_of, write_gguf, write_gguf_file

TINY = json.loads((Path(__file__).parent / "families.json").read_bytes())
LARGE = pytest.mark.skipif(
    not os.environ.get("COILD_TEST_LARGE"),
    reason="They download 9 GB and need 14 GB of memory. Set COILD_TEST_LARGE=1 to run them.",
)


GGUF_FAMILIES = [
    *(name for name in FAMILIES if name.startswith(("granite", "phi", "gemma4"))),
    *("qwen3-yarn", "qwen3-moe", "smollm3", "gemma3", "gpt-oss", "lfm2", "qwen3.5"),
]


def check_scores(client, family, **options):
    (wanted,) = [case["logprobs"] for case in TINY["scores"] if case["family"] == family]
    got = client.ask("score", prompt=TINY["tokens"][: len(wanted) + 1], **options)["logprobs"]
    assert got[1:] == pytest.approx(wanted, rel=0, abs=1e-3)


def test_a_tiny_gpt2_is_within_a_thousandth_of_transformers(client):
    check_scores(client, "gpt2")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_tiny_model_is_within_a_thousandth_of_transformers(family, reference, serve, tmp_path):
    folder = write_family(family, reference.write(tmp_path))
    check_scores(serve("--model", folder, "--weights", "f32").connect(), family)


def test_mxfp4_experts_from_safetensors_are_served_as_they_are(reference, serve, tmp_path):
    folder = write_family("gpt-oss-mxfp4", reference.write(tmp_path))
    (wanted,) = [case["logprobs"] for case in TINY["scores"] if case["family"] == "gpt-oss-mxfp4"]
    client = serve("--model", folder).connect()
    assert client.ask("status")["weights"] == "mxfp4"
    got = client.ask("score", prompt=TINY["tokens"])["logprobs"][1:]
    # The activations are rounded to 8 bits, which now and then sends a row to another expert.
    assert statistics.median(abs(a - b) for a, b in zip(got, wanted, strict=True)) < 0.02


@pytest.mark.parametrize("family", GGUF_FAMILIES)
def test_a_tiny_gguf_file_is_within_a_thousandth_of_transformers(family, serve, tmp_path):
    file = write_gguf(family, tmp_path / "tiny.gguf")
    check_scores(serve("--model", file).connect(), family)


def test_gemma_4s_tokenizer_in_a_gguf_file_follows_its_merges(serve, tmp_path):
    config = config_of("gemma4")
    metadata = metadata_of(config) | {
        "tokenizer.ggml.model": "gemma4",
        "tokenizer.ggml.tokens": ["<eos>", "<bos>", "<0x0A>", "▁", "a", "b", "▁a", "ab"],
        "tokenizer.ggml.token_type": [3, 3, 6, 1, 1, 1, 1, 1],
        "tokenizer.ggml.merges": ["a b", "▁ a"],
        "tokenizer.ggml.add_space_prefix": 0,
        "tokenizer.ggml.eos_token_id": 0,
        "tokenizer.ggml.bos_token_id": 1,
    }
    file = write_gguf_file(tmp_path / "tiny.gguf", metadata, tensors_of(config))
    reply = serve("--model", file).connect().ask("tokenize", text="a ab a\n")
    assert reply["tokens"] == [1, 4, 3, 7, 6, 2]


def test_longrope_takes_its_short_factors_in_a_short_context(reference, serve, tmp_path):
    folder = write_family("phi4-mini", reference.write(tmp_path))
    check_scores(serve("--model", folder, "--context", "128").connect(), "phi4-mini, short")


@pytest.mark.parametrize(
    ("family", "wrapper"),
    [("gemma3", "gemma3"), ("gemma4", "gemma4"), ("mistral", "mistral3"), ("qwen3.5", "qwen3_5")],
)
def test_a_model_with_a_vision_tower_serves_its_text_model(
    family, wrapper, reference, serve, tmp_path
):
    folder = write_family(family, reference.write(tmp_path), prefix="language_model.")
    config = {"model_type": wrapper, "text_config": config_of(family), "vision_config": {}}
    (folder / "config.json").write_text(json.dumps(config))
    check_scores(serve("--model", folder).connect(), family)


@pytest.fixture(
    scope="module",
    params=["smollm2", *(pytest.param(name, marks=LARGE) for name in ("granite", "smollm3"))],
)
def values(request):
    return json.loads((Path(__file__).parent / f"{request.param}.json").read_bytes())


@pytest.fixture(scope="module")
def published(values):
    daemon = Daemon("--model", values["model"], "--weights", "f32")
    try:
        yield daemon.connect()
    finally:
        daemon.close()


def test_a_published_model_scores_a_text_within_a_thousandth(published, values):
    case = values["score"]
    reply = published.ask("score", prompt=case["text"])
    assert reply["tokens"] == case["tokens"]
    assert reply["logprobs"][1:] == pytest.approx(case["logprobs"], rel=0, abs=1e-3)


def test_a_published_model_answers_with_the_same_64_greedy_tokens(published, values):
    cases = values["greedy"]
    greedy = {"op": "generate", "max_tokens": 64, "temperature": 0, "ignore_eos": True}
    for number, case in enumerate(cases):
        published.send(id=number, messages=case["messages"], **greedy)
    replies = sorted(published.read_all(len(cases)), key=lambda reply: reply["id"])
    assert [reply.get("tokens", reply) for reply in replies] == [case["tokens"] for case in cases]
    assert [r["usage"]["prompt_tokens"] for r in replies] == [len(c["prompt"]) for c in cases]
