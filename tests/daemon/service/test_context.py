"""The context that a model starts with."""

import pytest
from tiny_families import write_family

# Each position takes 8 layers x 2 kv heads x 16 floats x 4 bytes, for keys and for values.
LONG = {"num_hidden_layers": 8, "max_position_embeddings": 1 << 20}
POSITION_BYTES = 2048
ONE_GIB = {"POCL_MEMORY_LIMIT": "1"}


@pytest.fixture
def long_model(reference, tmp_path):
    return write_family("llama", reference.write(tmp_path), **LONG)


def test_a_model_starts_with_the_context_that_fits_the_device(serve, long_model):
    daemon = serve("--model", long_model, "--max-tasks", "2", **ONE_GIB)
    client = daemon.connect()
    context = client.ask("status")["context"]
    assert 0.5 < context * POSITION_BYTES / 2**30 <= 0.9
    assert f"The context is {context} tokens, as the model's own 1048576" in daemon.log()
    assert len(client.ask("score", prompt=[1] * 300)["logprobs"]) == 300


def test_a_model_starts_with_the_context_that_fits_its_cache(serve, long_model):
    client = serve("--model", long_model, "--kv-memory", 600 * POSITION_BYTES).connect()
    assert client.ask("status")["context"] == 512


def test_a_context_that_is_asked_for_and_does_not_fit_is_refused(serve, long_model):
    daemon = serve("--model", long_model, "--max-tasks", "2", "--context", 1 << 20, **ONE_GIB)
    daemon.wait_for_log("the KV cache (2048 MiB)")
    assert daemon.process.wait() != 0


def test_another_context_compiles_nothing_and_keeps_the_bits(serve, long_model, tmp_path):
    seen = []
    for context in (300, 5000):
        cache = tmp_path / "cache"
        client = serve(
            "--model", long_model, "--context", context, "--cache-folder", cache
        ).connect()
        scores = client.ask("score", prompt=list(range(259)))["logprobs"]
        programs = {file: file.stat().st_ino for file in cache.glob("kernels/*")}
        assert programs
        seen.append((scores, programs, client.ask("status")["fingerprint"]))
    assert seen[0] == seen[1]
