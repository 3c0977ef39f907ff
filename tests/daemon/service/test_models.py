"""Several models behind one daemon, which loads and unloads them."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ENDLESS, fetch, run, wait_until
from tiny_encoders import QUERY, TEXTS, begin_encoder
from tiny_families import write_model
from tiny_model import TinyModel, write_script

TOKENS = [5, 6, 7, 8]
SEEDED = {"prompt": TOKENS, "max_tokens": 20, "seed": 1, "logprobs": 0, "ignore_eos": True}


@pytest.fixture(scope="module")
def references():
    return {name: TinyModel(seed) for seed, name in enumerate("abc", 1)}


@pytest.fixture(scope="module")
def folders(references, tmp_path_factory):
    return {name: str(one.write(tmp_path_factory.mktemp(name))) for name, one in references.items()}


@pytest.fixture
def serve_all(serve, folders, tmp_path):
    """Starts a daemon with the models a, b and c, of which c is the default."""

    def start(*flags, **own):
        models = {name: {"model": folder} for name, folder in folders.items()}
        for name, settings in own.items():
            models[name] = models.get(name, {}) | settings
        (tmp_path / "coild.json").write_text(json.dumps({"models": models}))
        return serve("--config", tmp_path / "coild.json", "--model", "", *flags)

    return start


def loaded(client):
    return {one["model"] for one in client.ask("status")["models"] if one["state"] == "loaded"}


def bits(reply):
    return reply["tokens"], reply["logprobs"], reply["weights_version"], reply["fingerprint"]


def test_model_repeats_and_the_last_is_the_default(serve, folders, references):
    daemon = serve("--model", folders["a"], "--model", folders["b"], "--http", "127.0.0.1:0")
    client, url = daemon.connect(), daemon.addresses(2)[1]
    assert loaded(client) == {folders["b"]}
    for name, fields in [("b", {}), ("a", {"model": folders["a"]})]:
        reply = client.ask("score", prompt=TOKENS, **fields)
        assert reply["logprobs"][1:] == pytest.approx(references[name].score(TOKENS), abs=1e-3)
        assert reply["model"] == folders[name]
    listed = json.loads(fetch(url, "/v1/models")[1])["data"]
    assert [one["id"] for one in listed] == [folders["b"], folders["a"]]
    assert json.loads(fetch(url, "/status/" + folders["a"])[1])["model"] == folders["a"]
    metrics = fetch(url, "/metrics")[1]
    assert f'coild_prompt_tokens_total{{model="{folders["a"]}"}} 4' in metrics
    assert (
        f'coild_requests_total{{model="{folders["a"]}",op="score",protocol="socket"}} 1' in metrics
    )
    error = client.error("tokenize", model="other", text="x")
    assert (error["code"], error["field"]) == ("not_found", "model")


def test_each_model_has_its_own_settings_and_the_bits_that_it_gives_alone(
    serve, serve_all, folders, tmp_path
):
    encoders = {
        name: {"model": str(write_model(tmp_path / name, *begin_encoder(name, tmp_path / name)))}
        for name in ("bert", "bert-scorer")
    }
    client = serve_all(
        "--context", 512, a={"context": 256, "aliases": ["first"]}, **encoders
    ).connect()
    assert loaded(client) == set()
    requests = [
        (folders["a"], "first", "generate", SEEDED, "logprobs"),
        (encoders["bert"]["model"], "bert", "embed", {"prompt": TEXTS[2]}, "embedding"),
        (
            encoders["bert-scorer"]["model"],
            "bert-scorer",
            "rerank",
            {"query": QUERY, "documents": TEXTS[1:3]},
            "results",
        ),
    ]
    for index, (_, name, op, fields, _) in enumerate(requests):
        client.send(op=op, id=index, model=name, **fields)
    replies = sorted(client.read_all(3), key=lambda reply: reply["id"])
    for reply, (folder, _, op, fields, key) in zip(replies, requests, strict=True):
        alone = serve("--model", folder).connect().ask(op, **fields)
        assert (reply[key], reply["fingerprint"]) == (alone[key], alone["fingerprint"])
    assert replies[0]["model"] == "a"
    assert [client.ask("load", model=name)["context"] for name in "ab"] == [256, 512]


@pytest.mark.parametrize("limit", ["count", "memory"])
def test_the_least_recently_used_model_makes_room(serve_all, limit):
    flags = ["--max-loaded-models", 2]
    if limit == "memory":
        flags = ["--model-memory", serve_all().connect().ask("load")["models"][0]["bytes"] * 5 // 2]
    client = serve_all(*flags).connect()
    for name in "abac":
        client.ask("generate", model=name, **SEEDED)
    assert loaded(client) == {"a", "c"}


def test_a_model_is_never_unloaded_under_a_request(serve_all, device):
    daemon = serve_all("--max-loaded-models", 1)
    client, other = daemon.connect(), daemon.connect()
    wanted = bits(client.ask("generate", model="a", **SEEDED))
    with device.held():
        client.send(op="generate", model="a", **SEEDED)
        wait_until(lambda: other.ask("status", model="a")["cycles_queued"])
        # A request that gives up leaves the other model in service.
        assert (
            other.error("generate", model="b", timeout_ms=200, **SEEDED)["code"]
            == "deadline_exceeded"
        )
        wait_until(lambda: loaded(other) == {"a"})
        waiting = daemon.connect()
        waiting.send(op="generate", model="b", **SEEDED)
        wait_until(lambda: other.ask("status", model="a")["state"] == "unloading")
    assert bits(client.read()) == wanted
    assert waiting.read()["model"] == "b"
    assert loaded(other) == {"b"}


def test_one_key_cannot_shut_another_out_of_the_wait_for_a_load(serve_all, device, tmp_path):
    (tmp_path / "keys").write_text("hog\nother")
    keys = ("--listen", "tcp:127.0.0.1:0", "--api-key-file", tmp_path / "keys")
    daemon = serve_all(*keys, "--max-loaded-models", 1, "--max-tasks", 2, "--max-queue", 8)
    busy, hog, other = daemon.connect(), daemon.connect(), daemon.connect()
    busy.ask("generate", model="a", api_key="other", **SEEDED)
    with device.held():
        busy.send(op="generate", model="a", api_key="other", **SEEDED)
        wait_until(lambda: other.ask("status", model="a", api_key="other")["cycles_queued"])
        for _ in range(10):
            hog.send(op="load", model="b", api_key="hog")
        assert hog.error("load", model="b", api_key="hog")["code"] == "overloaded"
        other.send(op="load", model="b", api_key="other")
        assert other.ask("status", model="b", api_key="other")["state"] == "loading"
    assert other.read()["state"] == "loaded"


def test_an_idle_model_is_unloaded_unless_it_would_lose_an_update(serve_all, tmp_path):
    client = serve_all("--idle-unload-ms", 20, b={"idle_unload_ms": 0}).connect()
    client.ask("load", model="b")
    updated = client.ask("update", model="c", path=str(write_script(tmp_path / "s", 4, [9] * 20)))
    assert updated["model"] == "c"
    client.ask("load", model="a")
    wait_until(lambda: loaded(client) == {"b", "c"})
    assert client.ask("generate", **SEEDED | {"temperature": 0})["tokens"] == [9] * 20
    assert [client.ask("unload", model="c")["unloaded"] for _ in range(2)] == [True, False]
    assert client.ask("load", model="c")["weights_version"] == updated["previous_version"]


def test_the_commands_name_a_model(serve_all, references, tmp_path):
    daemon = serve_all("--max-loaded-models", 1)
    at = ("--connect", daemon.addresses()[0])
    assert run("audit", "on", tmp_path / "log", "--model", "a", *at)[0] == 0
    reply = json.loads(run("generate", "--json", "--max-tokens", 1, "--model", "a", *at, "x")[1])
    assert reply["model"] == "a"
    assert "being audited" in run("load", "b", *at)[2]
    assert run("unload", "a", *at)[1] == "a is unloaded.\n"
    assert json.loads((tmp_path / "log").read_text().splitlines()[0])["model"] == "a"
    assert run("load", "b", *at)[1] == "b is loaded.\n"


def test_perplexity_has_the_daemon_load_its_model(serve_all, tmp_path):
    (tmp_path / "text").write_text("Some words to score.")
    at = ("--connect", serve_all().addresses()[0])
    status, output, errors = run("perplexity", tmp_path / "text", "--json", "--model", "a", *at)
    assert status == 0, errors
    assert json.loads(output)["scored_tokens"] > 0


def test_a_model_that_is_slow_to_load_or_fails_stalls_no_other(serve_all, folders, tmp_path):
    broken = shutil.copytree(folders["a"], tmp_path / "broken")
    weights = broken / "model.safetensors"
    os.truncate(weights, 1000)
    daemon = serve_all(broken={"model": str(broken)}, missing={"model": "/no/such/folder"})
    client, streaming = daemon.connect(), daemon.connect()
    streaming.send(**ENDLESS, id=1, model="a", stream=True)
    streaming.read()
    error = client.error("generate", model="broken", **SEEDED)
    assert (error["code"], "cut short" in error["message"]) == ("load_failed", True)
    assert client.error("load", model="missing")["code"] == "load_failed"
    assert "cut short" in client.ask("status")["models"][1]["problem"]

    shutil.copy(folders["a"] + "/model.safetensors", weights)
    assert bits(client.ask("generate", model="broken", **SEEDED)) == bits(
        client.ask("generate", model="a", **SEEDED)
    )
    assert not streaming.read()["done"]


def test_models_on_one_device_take_turns(serve_all):
    daemon = serve_all()
    client, busy = daemon.connect(), daemon.connect()
    client.ask("load", model="b")
    busy.send(**ENDLESS, model="a")

    def cycles():
        return [
            client.ask("status", model=name).get("totals", {}).get("cycles", 0) for name in "ab"
        ]

    wait_until(lambda: cycles()[0])
    for index, (op, fields) in enumerate(
        [("status", {"model": "a"}), ("generate", SEEDED | {"model": "b", "max_tokens": 200})]
    ):
        client.send(op=op, id=index, **fields)
    before = client.read_all(2)[0]["totals"]["cycles"]
    busy_cycles, own_cycles = cycles()
    # On a loaded machine, the busy model is sometimes late for its turn after so short a cycle.
    assert 0.1 < (busy_cycles - before) / own_cycles < 2


def test_loads_and_unloads_under_traffic_lose_no_request(serve_all):
    daemon = serve_all("--max-loaded-models", 2)
    admin = daemon.connect()
    wanted = {name: bits(admin.ask("generate", model=name, **SEEDED)) for name in "abc"}

    def ask(client, names):
        return [bits(client.ask("generate", model=name, **SEEDED)) for name in names]

    orders = ["abc" * 8, "cba" * 8, "aabbcc" * 4]
    with ThreadPoolExecutor(3) as pool:
        results = [pool.submit(ask, daemon.connect(), names) for names in orders]
        for name in "abc" * 4:
            admin.ask("unload", model=name)
    for names, result in zip(orders, results, strict=True):
        assert result.result() == [wanted[name] for name in names]
    assert sum(one["loads"] for one in admin.ask("status")["models"]) > 10


@pytest.mark.parametrize(
    ("models", "words"),
    [
        ({"a": {"contex": 5}}, 'for "a": Unknown field "contex". Did you mean "context"?'),
        ({"a": {"aliases": "b"}, "b": {}}, 'Two models are named "b".'),
        ([{"served_name": "a"}], '"model" is missing'),
        ({"a": {"adapter": "no-path"}}, "NAME=PATH"),
        ("a", '"models" must be'),
    ],
)
def test_a_bad_list_of_models_is_refused(models, words, tmp_path):
    (tmp_path / "config").write_text(json.dumps({"models": models}))
    status, _, errors = run("serve", "--check-config", "--config", tmp_path / "config")
    assert (status, words in errors) == (2, True), errors
