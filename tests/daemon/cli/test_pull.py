"""`coild pull`, `list` and `remove`, and the daemons that offer what was pulled."""

import hashlib
import json

import pytest
from harness import Daemon, run
from hub import serve_hub
from test_families import check_scores
from tiny_families import config_of
from tiny_gguf import metadata_of, tensors_of, write_gguf, write_gguf_file

WHOLE, SPLIT = "tiny-Q8_0.gguf", "Q4_K_M/tiny.q4_k_m-0000{}-of-00003.gguf"


def write_parts(folder):
    config = config_of("granite")
    tensors = list(tensors_of(config).items())
    (folder / "Q4_K_M").mkdir()
    for number in range(3):
        split = {"split.no": number, "split.count": 3, "split.tensors.count": len(tensors)}
        metadata = (metadata_of(config) if number == 0 else {}) | split
        write_gguf_file(folder / SPLIT.format(number + 1), metadata, dict(tensors[number::3]))


@pytest.fixture(scope="module")
def hub(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gguf")
    write_gguf("granite", folder / WHOLE)
    write_parts(folder)
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.gguf")}
    repositories = {
        "owner/tiny": {path.name: path.read_bytes() for path in model.iterdir()},
        "owner/gguf": files | {"mmproj-Q8_0.gguf": b"x", "config.json": b"{}"},
        "owner/one": {WHOLE: files[WHOLE]},
        "owner/twins": {"a-Q8_0.gguf": files[WHOLE], "b-Q8_0.gguf": files[WHOLE]},
        "owner/broken": {WHOLE: b"GGUF and no more"},
    }
    with serve_hub(repositories) as started:
        yield started


@pytest.fixture
def coild(hub, tmp_path):
    return lambda *arguments: run(*arguments, **hub.variables(tmp_path))


@pytest.fixture
def daemon(hub, model, tmp_path):
    started = Daemon("--model", model, **hub.variables(tmp_path))
    yield started
    started.close()


def listed(coild):
    return {model["name"]: model["pulled"] for model in json.loads(coild("list", "--json")[1])}


def test_a_running_daemon_offers_what_is_pulled_and_downloads_nothing(coild, daemon, hub):
    client = daemon.connect()
    hub.requests.clear()
    assert client.error("score", model="owner/gguf:Q4_K_M", prompt="ab")["code"] == "not_found"
    assert hub.requests == []

    assert coild("pull", "owner/gguf:q4_k_m")[:2] == (0, "Pulled owner/gguf:Q4_K_M (0 MB).\n")
    assert not any(WHOLE in path for _, path, _ in hub.requests)
    hub.requests.clear()
    check_scores(client, "granite", model="owner/gguf:Q4_K_M")
    assert client.ask("status", model="owner/gguf")["model"] == "owner/gguf:Q4_K_M"
    assert hub.requests == []

    assert coild("pull", "owner/gguf:Q8_0")[0] == 0
    message = client.error("status", model="owner/gguf")["message"]
    assert "owner/gguf:Q4_K_M" in message and "owner/gguf:Q8_0" in message
    assert coild("remove", "owner/gguf:Q8_0")[0] == 0
    assert client.error("status", model="owner/gguf:Q8_0")["code"] == "not_found"


def test_a_model_that_was_only_downloaded_is_listed_but_not_offered(coild, daemon):
    assert coild("inspect", "owner/one")[0] == 0
    assert listed(coild) == {"owner/one:Q8_0": False}
    assert daemon.connect().error("status", model="owner/one:Q8_0")["code"] == "not_found"


def test_a_daemon_needs_no_model_of_its_own_once_one_is_pulled(coild, hub, reference, tmp_path):
    assert "coild pull" in coild("serve")[2]
    assert coild("pull", "owner/tiny")[0] == 0
    daemon = Daemon(**hub.variables(tmp_path))
    try:
        assert daemon.connect().ask("status")["state"] == "unloaded"
        got = daemon.connect().ask("score", prompt=[1, 2, 3])["logprobs"][1:]
        assert got == pytest.approx(reference.score([1, 2, 3]), abs=1e-3)
    finally:
        daemon.close()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("owner/gguf", "name one: owner/gguf:Q4_K_M, owner/gguf:Q8_0."),
        ("owner/gguf:Q4_K", "It has: owner/gguf:Q4_K_M, owner/gguf:Q8_0."),
        ("owner/twins:Q8_0", "name one: owner/twins:a-Q8_0.gguf, owner/twins:b-Q8_0.gguf."),
        ("owner/tiny:Q8_0", "no such model with a GGUF file"),
        ("owner/none", "no such model"),
        ("owner/gguf:../x", "nor a hub name"),
        ("owner/broken", "GGUF version"),
    ],
)
def test_a_name_that_picks_no_one_model_says_why(coild, name, words):
    status, _, errors = coild("pull", name)
    assert (status, words in errors) == (1, True), errors
    assert not any(listed(coild).values())


def test_a_pull_goes_on_where_it_was_stopped(coild, hub, tmp_path):
    content = hub.repositories["owner/one"][WHOLE]
    blob = tmp_path / "hub/models--owner--one/blobs" / hashlib.sha256(content).hexdigest()
    blob.parent.mkdir(parents=True)
    blob.with_suffix(".incomplete").write_bytes(content[:1000])
    hub.requests.clear()
    assert coild("pull", "owner/one")[0] == 0
    assert [first for method, path, first in hub.requests if method == "GET" and WHOLE in path] == [
        1000
    ]
    assert blob.read_bytes() == content


def test_removing_a_model_frees_its_files_and_leaves_the_others(coild, tmp_path):
    names = ["owner/gguf:Q4_K_M", "owner/gguf:Q8_0", "owner/tiny"]
    names += ["owner/twins:a-Q8_0.gguf", "owner/twins:b-Q8_0.gguf"]
    assert [coild("pull", name)[0] for name in names] == [0] * 5
    assert listed(coild) == dict.fromkeys(names, True)
    assert [line.split()[0] for line in coild("list")[1].splitlines()] == ["NAME", *names]
    assert "name one: " in coild("remove", "owner/gguf")[2]

    for name in (names[0], names[2], names[3]):  # The twins have one blob.
        assert coild("remove", name)[0] == 0
    assert listed(coild) == {"owner/gguf:Q8_0": True, "owner/twins:Q8_0": True}
    assert len(list(tmp_path.glob("hub/*/blobs/*"))) == 2
    assert "is not in" in coild("remove", "owner/tiny")[2]
    assert [coild("remove", name)[0] for name in ("owner/gguf:Q8_0", "owner/twins")] == [0, 0]
    assert not list(tmp_path.glob("hub/models--*"))


def test_a_split_model_must_be_whole(tmp_path):
    write_parts(tmp_path)
    assert run("inspect", tmp_path / SPLIT.format(2))[0] == 0
    (tmp_path / SPLIT.format(3)).rename(tmp_path / "renamed.gguf")
    assert SPLIT.format(3) in run("inspect", tmp_path / SPLIT.format(1))[2]
    assert "the file's name must say so" in run("inspect", tmp_path / "renamed.gguf")[2]
