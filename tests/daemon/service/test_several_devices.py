"""One model over several devices. A device that is named twice has two contexts and two queues."""

import random

import pytest
from harness import run, wait_until
from tiny_adapters import ADAPTERS, lora_tensors, write_adapter_config
from tiny_encoders import begin_encoder
from tiny_families import write_family, write_model
from tiny_model import TinyModel, write_tensors

TWO = ("--device", "cpu,cpu")
SEEDED = {"max_tokens": 40, "ignore_eos": True, "logprobs": 2}


def prompt_of(length):
    return random.Random(length).choices(range(256), k=length)


def busy_bits(client, **more):
    """Runs prompts of several chunks and short ones together."""
    lengths = [1, 3, 17, 130, 290, 5, 64]
    for length in lengths:
        client.send(
            op="generate", id=length, prompt=prompt_of(length), seed=length, **SEEDED, **more
        )
    client.send(op="score", id=0, prompt=prompt_of(100), **more)
    client.send(op="embed", id=-1, prompt=prompt_of(70), pooling="mean", **more)
    names = ("tokens", "logprobs", "embedding", "fingerprint", "error")
    return {r["id"]: [r.get(name) for name in names] for r in client.read_all(len(lengths) + 2)}


@pytest.mark.parametrize("family", ["llama", "gemma3", "gemma4", "qwen3-moe", "qwen3.5", "lfm2"])
def test_the_bits_are_those_of_one_device(family, reference, serve, tmp_path):
    flags = ("--model", write_family(family, reference.write(tmp_path)), "--weights", "f32")
    wanted = busy_bits(serve(*flags).connect())
    assert all(fields[-1] is None for fields in wanted.values())
    split = serve(*flags, *TWO, "--max-rows", 48, "--max-tasks", 4).connect()
    assert split.ask("status")["device"].count(", ") >= 1
    assert busy_bits(split) == busy_bits(split) == wanted


def test_an_encoder_can_be_split(serve, tmp_path):
    flags = ("--model", write_model(tmp_path, *begin_encoder("bert", tmp_path)))
    one, two = (serve(*flags, *more).connect().ask("embed", prompt="a b") for more in ((), TWO))
    assert one["embedding"] == two["embedding"]


def test_preemption_updates_adapters_and_verifying_work_across_devices(reference, serve, tmp_path):
    name, options = next(iter(ADAPTERS["gpt2"].items()))
    shapes = {tensor: values.shape for tensor, values in reference.weights.items()}
    write_tensors(write_adapter_config(tmp_path / name, options), lora_tensors(options, shapes))
    flags = ("--adapter", f"{name}={tmp_path / name}", "--context", 400)
    one = serve(*flags).connect()
    cramped = (
        "--kv-memory",
        one.ask("status")["limits"]["kv_memory"] // 50,
        "--scrub-interval-ms",
        50,
    )
    two = serve(*flags, *TWO, "--device-split", "1,1", *cramped).connect()
    assert busy_bits(two, model=name) == busy_bits(one, model=name)

    (tmp_path / "other").mkdir()
    other = str(TinyModel(seed=2).write(tmp_path / "other"))
    updates = [client.ask("update", path=other) for client in (one, two)]
    assert len({(u["weights_version"], u["changed_tensors"]) for u in updates}) == 1
    assert busy_bits(two) == busy_bits(one)
    request = SEEDED | {"prompt": "Once", "seed": 1, "max_tokens": 300}
    assert two.ask("verify", reply=one.ask("generate", **request), **request)["verified"]
    wait_until(lambda: two.ask("status")["totals"]["scrubs"] > 1)
    totals = two.ask("status")["totals"]
    assert (totals["restored_tensors"], totals["device_faults"]) == (0, 0)


def test_an_audit_across_devices_equals_that_of_one(model, tmp_path):
    flags = ("--model", model, "--seed", 1, "--max-tokens", 5, "--ignore-eos", "Once upon")
    for log, more in (("one", ()), ("two", TWO)):
        assert run("generate", "--audit", tmp_path / log, *more, *flags)[0] == 0
    status, output, _ = run("audit", "diff", tmp_path / "one", tmp_path / "two")
    assert (status, "Compared" in output) == (0, True), output


def test_a_failed_launch_fails_one_request(serve, device):
    client = serve(*TWO).connect()
    request = SEEDED | {"prompt": "Once", "seed": 1}
    wanted = client.ask("generate", **request)["tokens"]
    device.inject("failed_enqueue")
    assert client.error("generate", **request)["code"] == "device_fault"
    assert client.ask("generate", **request)["tokens"] == wanted


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--device", "cpu,cpu,cpu"), "at most 2 devices"),
        (("--device", "cpu,nothing"), '"nothing" matches no device'),
        ((*TWO, "--device-split", "1"), "each of the 2 devices"),
        ((*TWO, "--device-split", "0,0"), "not all 0"),
        ((*TWO, "--device-split", "1,-1"), "device-split"),
    ],
)
def test_a_split_that_cannot_work_is_refused(model, flags, words):
    status, _, errors = run("generate", "--model", model, *flags, "Once")
    assert (status, words in errors) == (2, True), errors
