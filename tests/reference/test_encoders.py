"""Encoders against the values that scripts/reference/make_encoder_values.py recorded."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from harness import fetch, run
from tiny_encoders import QUERY, TEXTS, as_gguf, begin_encoder
from tiny_families import write_model
from tiny_gguf import write_gguf_file

RECORDED = json.loads((Path(__file__).parent / "encoders.json").read_bytes())
CASES = {case["model"]: case for case in RECORDED["cases"]}
LARGE = pytest.mark.skipif(
    not os.environ.get("COILD_TEST_LARGE"),
    reason="They download 600 MB. Set COILD_TEST_LARGE=1 to run them.",
)
TOO_LONG = "a " * 500


@pytest.fixture
def encoder(tmp_path):
    def write(name, seed=1):
        folder = tmp_path / f"{name}-{seed}"
        return write_model(folder, *begin_encoder(name, folder, seed))

    return write


def embed(client, texts, **options):
    replies = client.replies(op="embed", prompts=texts, **options)
    return np.array([reply["embedding"] for reply in replies])


def scores(client, documents, **options):
    results = client.ask("rerank", query=QUERY, documents=documents, **options)["results"]
    return [result["relevance_score"] for result in sorted(results, key=lambda r: r["index"])]


def close_to(values):
    return pytest.approx(np.array(values), rel=0, abs=1e-4)


@pytest.mark.parametrize("name", ["bert", "xlm-roberta"])
def test_a_tiny_encoder_agrees_with_transformers(name, encoder, serve):
    client = serve("--model", encoder(name)).connect()
    for pooling in ("mean", "cls", "last"):
        assert embed(client, TEXTS, pooling=pooling, normalize=False) == close_to(
            CASES[name][pooling]
        )
    cut = np.array(CASES[name]["mean"])[:, :21]
    assert embed(client, TEXTS, dimensions=21) == close_to(
        cut / np.linalg.norm(cut, axis=1, keepdims=True)
    )


@pytest.mark.parametrize("name", ["bert-scorer", "xlm-roberta-scorer"])
def test_a_tiny_cross_encoder_agrees_with_transformers(name, encoder, serve):
    assert scores(serve("--model", encoder(name)).connect(), TEXTS) == close_to(
        CASES[name]["scores"]
    )


@pytest.mark.parametrize("name", ["bert", "xlm-roberta"])
def test_an_encoder_from_a_gguf_file_pools_as_the_file_says(name, serve, tmp_path):
    metadata, tensors = as_gguf(*begin_encoder(name, tmp_path))
    file = write_gguf_file(tmp_path / "tiny.gguf", metadata | {"bert.pooling_type": 2}, tensors)
    wanted = np.array(CASES[name]["cls"])
    wanted /= np.linalg.norm(wanted, axis=1, keepdims=True)
    assert embed(serve("--model", file).connect(), TEXTS) == close_to(wanted)


def test_a_gguf_file_with_a_unigram_tokenizer_takes_the_likeliest_pieces(serve, tmp_path):
    metadata, tensors = as_gguf(*begin_encoder("xlm-roberta", tmp_path))
    pieces = {"▁": -1.0, "a": -2.0, "b": -2.0, "▁a": -2.5, "ab": -3.0}
    metadata |= {
        "tokenizer.ggml.model": "t5",
        "tokenizer.ggml.tokens": ["<s>", "<pad>", "</s>", "<unk>", *pieces],
        "tokenizer.ggml.scores": [0.0] * 4 + list(pieces.values()),
        "tokenizer.ggml.token_type": [3, 3, 3, 2] + [1] * len(pieces),
        "tokenizer.ggml.remove_extra_whitespaces": 1,
        "tokenizer.ggml.unknown_token_id": 3,
        "tokenizer.ggml.bos_token_id": 0,
    }
    client = serve("--model", write_gguf_file(tmp_path / "tiny.gguf", metadata, tensors)).connect()
    # "▁" and "ab" add up to -4, and "▁a" and "b" only to -4.5.
    assert client.ask("tokenize", text=" ab   a z")["tokens"] == [0, 4, 8, 7, 4, 3, 2]


def test_a_cross_encoder_from_a_gguf_file_needs_its_pooler(serve, tmp_path):
    metadata, tensors = as_gguf(*begin_encoder("bert-scorer", tmp_path))
    client = serve("--model", write_gguf_file(tmp_path / "whole.gguf", metadata, tensors)).connect()
    assert scores(client, TEXTS) == close_to(CASES["bert-scorer"]["scores"])

    del tensors["cls.weight"], tensors["cls.bias"]
    daemon = serve("--model", write_gguf_file(tmp_path / "cut.gguf", metadata, tensors))
    assert daemon.wait() != 0
    assert "drops the pooler" in daemon.log()


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        pytest.param("intfloat/e5-small-v2", marks=LARGE),
        pytest.param("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", marks=LARGE),
    ],
)
def test_a_published_encoder_agrees_with_sentence_transformers(name, serve):
    vectors = embed(serve("--model", name).connect(), RECORDED["passages"], truncate=True)
    assert vectors[:, ::8] == close_to(CASES[name]["every_eighth"])


def test_a_published_cross_encoder_agrees_with_sentence_transformers(serve):
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    got = scores(serve("--model", name).connect(), RECORDED["passages"], truncate=True)
    assert got == close_to(CASES[name]["scores"])


def test_a_vector_has_the_same_bits_in_any_batch_with_either_kernels_and_from_a_pack(
    encoder, serve, tmp_path
):
    folder = encoder("xlm-roberta")
    client = serve("--model", folder).connect()
    alone = np.concatenate([embed(client, [text]) for text in TEXTS])
    before = client.ask("status")["totals"]["cycles"]
    assert (embed(client, TEXTS * 20) == np.tile(alone, (20, 1))).all()
    assert client.ask("status")["totals"]["cycles"] - before < 40

    assert run("pack", "--model", folder, "--output", tmp_path / "pack")[0] == 0
    for flags in [(folder, "--kernels", "gpu"), (tmp_path / "pack",)]:
        assert (embed(serve("--model", *flags).connect(), TEXTS) == alone).all()


def test_an_encoder_takes_an_update_and_an_audit(encoder, serve, tmp_path):
    other = encoder("xlm-roberta", seed=2)
    client = serve("--model", encoder("xlm-roberta")).connect()
    client.ask("update", path=str(other))
    client.ask("audit", action="on", file=str(tmp_path / "log"))
    assert (embed(client, TEXTS) == embed(serve("--model", other).connect(), TEXTS)).all()
    ended = client.ask("audit", action="off")
    assert (ended["rows"], ended["non_finite"]) == (2 + 3 + 20 + 322, 0)


def test_rerank_over_http_gives_the_best_first(encoder, serve):
    daemon = serve("--model", encoder("bert-scorer"), "--http", "127.0.0.1:0")
    documents = [TEXTS[0], *({"text": text} for text in TEXTS[1:])]
    body = {"query": QUERY, "documents": documents, "top_n": 3, "return_documents": True}
    status, text = fetch(daemon.addresses(2)[1], "/v1/rerank", body)
    best = np.argsort(CASES["bert-scorer"]["scores"])[::-1][:3]
    assert status == 200
    assert [(r["index"], r["document"]["text"]) for r in json.loads(text)["results"]] == [
        (index, TEXTS[index]) for index in best
    ]


def test_what_a_model_cannot_do_is_refused(encoder, serve, client):
    embedder, scorer = (serve("--model", encoder(n)).connect() for n in ("bert", "bert-scorer"))
    ranking = {"query": QUERY, "documents": ["a", TOO_LONG]}
    for target, op, fields, words in [
        (embedder, "generate", {"prompt": "a"}, "only embeds"),
        (embedder, "score", {"prompt": "a"}, "only embeds"),
        (embedder, "embed", {"prompt": TOO_LONG}, "502 tokens; this model takes 402"),
        (embedder, "embed", {"prompt": "a", "dimensions": 49}, "embeddings have 48"),
        (client, "rerank", ranking, "takes a cross-encoder"),
        (scorer, "embed", {"prompt": "a"}, "only reranks"),
        (scorer, "rerank", ranking, "documents[1]: The prompt has 511 tokens"),
        (scorer, "rerank", ranking | {"documents": [[1]]}, "a list of strings"),
    ]:
        assert words in target.error(op, **fields)["message"]
    for text in (TOO_LONG, "a é " * 10**5):
        assert embedder.ask("embed", prompt=text, truncate=True)["usage"]["prompt_tokens"] == 402


@pytest.mark.parametrize(
    ("module", "pooling", "words"),
    [
        ("Dense", {"pooling_mode": "mean"}, "Dense"),
        ("Pooling", {"pooling_mode_max_tokens": True}, "pooling_mode_max_tokens is true"),
    ],
)
def test_a_module_that_is_not_implemented_is_refused_by_name(
    module, pooling, words, encoder, serve
):
    folder = encoder("bert")
    (folder / "modules.json").write_text(json.dumps([{"type": f"models.{module}"}]))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
    daemon = serve("--model", folder)
    assert daemon.wait() != 0
    assert words in daemon.log()


def test_the_command_embeds_each_line_and_names_a_bad_one(encoder):
    flags = ("embed", "--model", encoder("bert"), "--pooling", "cls", "-")
    wanted = np.array(CASES["bert"]["cls"] * 70)
    wanted /= np.linalg.norm(wanted, axis=1, keepdims=True)
    lines = "\ufeff" + "\r\n".join(TEXTS * 70)
    status, out, errors = run(*flags, stdin=f"{lines}\r\n{TOO_LONG}".encode())
    assert np.array([json.loads(line) for line in out.splitlines()]) == close_to(wanted)
    assert status == 1
    assert "Line 281: The prompt has 502 tokens" in errors
