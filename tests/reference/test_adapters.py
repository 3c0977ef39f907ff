"""Adapters for each request, against peft; see scripts/reference/make_adapter_values.py."""

import json
import statistics
from pathlib import Path

import numpy as np
import pytest
from harness import fetch, run
from tiny_adapters import ADAPTERS, lora_tensors, write_adapter_config
from tiny_families import config_of, tensor_shapes, write_family
from tiny_gguf import TENSOR_NAMES, write_gguf, write_gguf_file
from tiny_model import TinyModel, write_tensors

RECORDED = json.loads((Path(__file__).parent / "adapters.json").read_bytes())
TOKENS = RECORDED["tokens"]
WANTED = {(case["family"], case["adapter"]): case["logprobs"] for case in RECORDED["scores"]}
SEEDED = {"prompt": TOKENS, "max_tokens": 20, "seed": 1, "logprobs": 0, "ignore_eos": True}


@pytest.fixture
def flags(reference, tmp_path):
    """Writes a family's model and adapters, and gives the flags that serve them."""

    def write(family):
        reference.write(tmp_path)
        shapes = {name: values.shape for name, values in reference.weights.items()}
        if family != "gpt2":
            write_family(family, tmp_path)
            shapes = tensor_shapes(config_of(family))
        result = ["--model", tmp_path]
        for name, options in ADAPTERS[family].items():
            write_tensors(
                write_adapter_config(tmp_path / name, options), lora_tensors(options, shapes)
            )
            result += ["--adapter", f"{name}={tmp_path / name}"]
        return result

    return write


def scores(client, adapter):
    return client.ask("score", model=adapter, prompt=TOKENS)["logprobs"][1:]


def bits(reply):
    return reply["tokens"], reply["logprobs"], reply["fingerprint"]


def write_gguf_adapter(path, changes=None, **metadata):
    """Granite's, as llama.cpp's converter writes it."""
    options, tensors = ADAPTERS["granite"]["all"], {}
    for name, values in lora_tensors(options, tensor_shapes(config_of("granite"))).items():
        module, half = name.removeprefix("base_model.model.").removesuffix(".weight").rsplit(".", 1)
        for old, new in TENSOR_NAMES.items():
            module = module.replace(old, new)
        if half == "lora_B" and module.endswith(("attn_q", "attn_k")):
            values = values.reshape(-1, 2, 6, options["r"]).swapaxes(1, 2).reshape(values.shape)
        tensors[f"{module}.weight.{half.lower()}"] = values
    usual = {"general.architecture": "granite", "general.type": "adapter", "adapter.type": "lora"}
    usual["adapter.lora.alpha"] = float(options["lora_alpha"])
    tensors = {
        name: values for name, values in (tensors | (changes or {})).items() if values is not None
    }
    return write_gguf_file(path, usual | metadata, tensors)


@pytest.mark.parametrize("family", ADAPTERS)
def test_an_adapter_is_within_a_thousandth_of_peft(family, flags, serve):
    client = serve(*flags(family)).connect()
    for name in ADAPTERS[family]:
        assert scores(client, name) == pytest.approx(WANTED[family, name], rel=0, abs=1e-3)


def test_either_kind_of_adapter_goes_with_either_kind_of_model(flags, serve, tmp_path):
    _, folder, *adapter = flags("granite")
    converted = f"converted={write_gguf_adapter(tmp_path / 'lora.gguf')}"
    for model in (folder, write_gguf("granite", tmp_path / "tiny.gguf")):
        client = serve("--model", model, *adapter, "--adapter", converted).connect()
        for name in ("all", "converted"):
            assert scores(client, name) == pytest.approx(WANTED["granite", "all"], rel=0, abs=1e-3)


def test_on_quantised_weights_adapters_share_cycles_and_change_no_other_bits(flags, serve, device):
    both = [*flags("llama3"), "--weights", "q8"]
    plain = serve(*both[:2], "--weights", "q8").connect()
    wanted = {"": bits(plain.ask("generate", **SEEDED))}
    client = serve(*both).connect()
    for name in ADAPTERS["llama3"]:
        reply = client.ask("generate", model=name, **SEEDED)
        assert (reply["model"], reply["usage"]["cached_tokens"]) == (name, 0)
        wanted[name] = bits(reply)
        errors = np.subtract(scores(client, name), WANTED["llama3", name])
        effects = np.subtract(scores(client, ""), WANTED["llama3", name])
        assert statistics.median(abs(errors)) < 0.1 * statistics.median(abs(effects))
    assert len({fingerprint for _, _, fingerprint in wanted.values()}) == 3

    names, before = [*wanted] * 2, client.ask("status")["totals"]["cycles"]
    with device.held():
        for index, name in enumerate(names):
            client.send(op="generate", id=index, model=name, **SEEDED)
        client.ask("status", id="after")
    replies = sorted(client.read_all(len(names)), key=lambda reply: reply["id"])
    assert [bits(reply) for reply in replies] == [wanted[name] for name in names]
    assert [reply["usage"]["cached_tokens"] for reply in replies[1:3]] == [32, 32]
    assert client.ask("status")["totals"]["cycles"] - before < 30

    on_gpu = serve(*both, "--kernels", "gpu").connect()
    for name in wanted:
        assert bits(on_gpu.ask("generate", model=name, **SEEDED))[:2] == wanted[name][:2]


def test_an_adapter_of_a_balanced_output_head_sees_its_true_inputs(serve, tmp_path):
    tiny = TinyModel()
    tiny.weights["ln_f.weight"][3] *= 16
    tiny.weights["lm_head.weight"][:, 3] /= 16
    tiny.write(tmp_path)
    options = {"r": 2, "lora_alpha": 2, "target_modules": ["lm_head"]}
    pair = lora_tensors(options, {"lm_head.weight": tiny.weights["lm_head.weight"].shape})
    frozen = {"base_model.model.lm_head.base_layer.weight": tiny.weights["lm_head.weight"]}
    write_tensors(write_adapter_config(tmp_path / "head", options), pair | frozen)  # As PEFT does.
    a, b = pair.values()
    tiny.weights["lm_head.weight"] += b @ a
    client = serve(
        "--model", tmp_path, "--weights", "q8", "--adapter", f"h={tmp_path}/head"
    ).connect()
    assert scores(client, "h") == pytest.approx(tiny.score(TOKENS), rel=0, abs=0.1)


def test_an_adapter_is_a_model_over_http_and_takes_no_update(flags, serve):
    daemon = serve(*flags("gpt2"), "--served-name", "base", "--http", "127.0.0.1:0")
    url = daemon.addresses(2)[1]
    listed = json.loads(fetch(url, "/v1/models")[1])["data"]
    assert [(one["id"], one.get("parent")) for one in listed] == [("base", None), ("all", "base")]
    body = {"model": "all", "prompt": TOKENS, "max_tokens": 0, "echo": True, "logprobs": 0}
    reply = json.loads(fetch(url, "/v1/completions", body)[1])
    got = reply["choices"][0]["logprobs"]["token_logprobs"][1:]
    assert (reply["model"], got) == ("all", pytest.approx(WANTED["gpt2", "all"], abs=1e-3))
    assert "is an adapter" in daemon.connect().error("update", model="all", revert=True)["message"]


@pytest.mark.parametrize(
    ("changes", "metadata", "words"),
    [
        ({"blk.0.attn_q.weight.lora_b": None}, {}, "only half of the pair"),
        ({"blk.0.attn_v.weight.lora_a": np.ones((3, 7), "<f4")}, {}, "needs [3, 72]"),
        ({"blk.0.attn_v.weight.lora_a": np.full((3, 72), np.nan, "<f4")}, {}, "NaN"),
        ({"blk.0.attn_norm.weight": np.ones(48, "<f4")}, {}, "only the lora_a and lora_b"),
        ({}, {"adapter.type": "control"}, "adapter.type"),
        ({}, {"adapter.alora.invocation_tokens": [1]}, "activated adapters"),
    ],
)
def test_a_bad_adapter_is_refused(changes, metadata, words, tmp_path):
    adapter = write_gguf_adapter(tmp_path / "lora.gguf", changes, **metadata)
    model = write_gguf("granite", tmp_path / "tiny.gguf")
    status, _, errors = run("generate", "--model", model, "--adapter", f"a={adapter}", "x")
    assert (status, words in errors) == (1, True), errors
