"""Packs, through the real binary."""

import json
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from harness import run
from pack_format import decode_tensors, read_sections, read_table, write_sections
from starts import PROMPT, compiled, score, serving
from tiny_model import TinyModel


def make_pack(model, output, *flags):
    status, out, log = run("pack", "--model", model, "--output", output, *flags)
    assert status == 0, log
    assert str(output) in out
    return output


@pytest.fixture(scope="module")
def pack(model, tmp_path_factory):
    return make_pack(model, tmp_path_factory.mktemp("pack") / "tiny.pack")


@pytest.fixture(scope="module")
def expected(model):
    """What a daemon says that has no pack."""
    with serving(model) as daemon:
        return score(daemon)


@contextmanager
def edited(sections, name):
    content = json.loads(sections[name])
    yield content
    sections[name] = json.dumps(content).encode()


def test_a_pack_starts_without_compiling_and_gives_the_same_bits(
    pack, expected, reference, tmp_path
):
    renamed = shutil.copy(pack, tmp_path / "no-extension")
    with serving(renamed, "--cache-folder", tmp_path / "empty") as daemon:
        result = score(daemon)
        assert not compiled(daemon)
        assert "Rebuilding" not in daemon.log() and "Repacking" not in daemon.log()
    assert result == expected
    assert result["logprobs"][1:] == pytest.approx(reference.score(PROMPT), abs=1e-4)


@pytest.mark.parametrize("weights", ["f32", "f16", "bf16", "q8", "q4"])
def test_a_reader_that_follows_the_manual_finds_the_weights(model, reference, weights, tmp_path):
    made = make_pack(model, tmp_path / "p", "--weights", weights, "--no-kernels")
    sections = read_sections(made)
    assert sections["files/merges.txt"] == (model / "merges.txt").read_bytes()
    assert not {"kernels", "target", "tuning"} & set(sections)
    tensors = decode_tensors(sections)
    assert set(tensors) == set(reference.weights)
    for name, values in reference.weights.items():
        is_matrix = values.ndim == 2 and name != "wpe.weight"
        bits = {"f16": 11, "bf16": 8, "q8": 6, "q4": 2}.get(weights)
        allowed = np.abs(values).max() * 2.0**-bits if is_matrix and bits else 0
        assert np.abs(tensors[name] - values).max() <= allowed, name
        assert np.corrcoef(tensors[name].flat, values.flat)[0, 1] > 0.99, name


def test_the_same_inputs_give_the_same_model_and_plan(model, pack, tmp_path):
    again = read_sections(make_pack(model, tmp_path / "again", "--no-kernels", "--threads", 1))
    from_pack = read_sections(make_pack(pack, tmp_path / "from-pack", "--no-kernels"))
    first = read_sections(pack)
    assert "plan" in again and any(name.startswith("weights/") for name in again)
    assert again == from_pack == {name: first[name] for name in again}


def test_the_version_1_pack_is_served_for_good():
    pack = Path(__file__).with_name("version-1.pack")
    reference = TinyModel()
    reference.weights = decode_tensors(read_sections(pack))
    with serving(pack) as daemon:
        assert daemon.connect().ask("tokenize", text="abc a")["tokens"] == [257, 258]
        logprobs = score(daemon)["logprobs"][1:]
        assert "has no compiled kernels" in daemon.log()
    # The reference leaves activations in floats, where the device rounds them to 8 bits.
    assert logprobs == pytest.approx(reference.score(PROMPT), abs=0.1)


@pytest.mark.parametrize(
    "member, reason",
    [
        ("platform", 'the platform "other"'),
        ("device", 'the device "other"'),
        ("driver", 'the driver "other"'),
        ("cpu_features", 'the CPU features "other"'),
        ("source", "another version of coild"),
        ("a_later_member", "another version of coild"),
        ("options", "compiled with other"),
    ],
)
def test_a_foreign_binary_never_reaches_the_driver(pack, expected, member, reason, tmp_path):
    sections = read_sections(pack) | {"kernels": b"not machine code"}
    with edited(sections, "target") as target:
        target[member] = "other"
    with serving(write_sections(tmp_path / "p", sections)) as daemon:
        assert score(daemon) == expected
        assert reason in daemon.log() and "refuses" not in daemon.log()


def test_a_binary_that_the_driver_refuses_is_replaced(pack, expected, tmp_path):
    sections = read_sections(pack) | {"kernels": b"not machine code"}
    with serving(write_sections(tmp_path / "p", sections)) as daemon:
        assert score(daemon) == expected
        assert "the driver refuses" in daemon.log()


@pytest.mark.parametrize(
    "change, reason",
    [
        ({"kernel": "conv\x1b"}, "needs the kernel conv\\x1b"),
        ({"kernel": "softmax"}, "from step embed on"),
        ({"operands": 7}, "no plan that this version"),
    ],
)
def test_another_version_s_plan_is_rebuilt(pack, expected, change, reason, tmp_path):
    sections = read_sections(pack) | {"kernels": b"not machine code"}
    with edited(sections, "plan") as plan:
        next(step for step in plan["steps"] if step["name"] == "embed").update(change)
    with serving(write_sections(tmp_path / "p", sections)) as daemon:
        assert score(daemon) == expected
        assert reason in daemon.log() and "refuses" not in daemon.log()


def test_tensors_that_another_plan_put_elsewhere_are_repacked(pack, expected, tmp_path):
    sections = read_sections(pack)
    with edited(sections, "manifest") as manifest, edited(sections, "plan") as plan:
        manifest["later"] = plan["checksum_probe"] = "unknown"
        entry = manifest["tensors"]["h.0.mlp.c_fc.weight"]
        sections["elsewhere"] = bytes(64 * 64 * 4) + sections.pop(entry["section"])
        entry.update(section="elsewhere", first=64)
    with serving(write_sections(tmp_path / "p", sections | {"later": b"?"})) as daemon:
        assert score(daemon) == expected
        assert "Repacking 1 of" in daemon.log()


@pytest.mark.parametrize(
    "change, words",
    [
        ({"layout": "tiles-q3"}, ["tiles-q3", "later coild"]),
        ({"first": 64}, ["wte.weight", "does not fit"]),
        ({"section": "gone"}, ["no section gone"]),
        ({"step": 0}, ["step is 0"]),
        ({"shape": [4]}, ["two lengths"]),
        ({"shape": [32, 32]}, ["wte.weight", "config.json"]),
    ],
)
def test_a_manifest_that_cannot_be_followed_is_refused(pack, change, words, tmp_path):
    sections = read_sections(pack)
    with edited(sections, "manifest") as manifest:
        manifest["tensors"]["wte.weight"].update(change)
    status, _, log = run("generate", "--model", write_sections(tmp_path / "p", sections), "a")
    assert status == 1 and all(word in log for word in words), log


@pytest.mark.parametrize("name", ["files/vocab.json", "weights/wte.weight", "kernels"])
@pytest.mark.parametrize("command", [["inspect"], ["serve", "--model"]])
def test_a_damaged_pack_is_refused_with_the_section_s_name(pack, command, name, tmp_path):
    data = bytearray(pack.read_bytes())
    middle = next(at + size // 2 for own, at, size, _ in read_table(bytes(data)) if own == name)
    data[middle] ^= 4
    for content, problem in [(data, "is damaged"), (data[:middle], "is cut short")]:
        (tmp_path / "p").write_bytes(content)
        status, out, log = run(*command, tmp_path / "p", XDG_RUNTIME_DIR=str(tmp_path))
        assert (status, out) == (1, "") and f"{problem}: section {name} " in log


def test_a_quantised_pack_has_no_other_format(model, tmp_path):
    made = make_pack(model, tmp_path / "p", "--weights", "q8", "--no-kernels")
    status, _, log = run("generate", "--model", made, "--weights", "f32", "a")
    assert status == 2 and "only as q8" in log


@pytest.mark.parametrize("weights", ["f32", "q8"])
def test_inspect_prints_the_graph_and_the_plan_of_a_folder(model, weights):
    shown = json.loads(run("inspect", model, "--weights", weights, "--json")[1])
    assert [node["operation"] for node in shown["graph"][:3]] == ["embed", "layer_norm", "linear"]
    assert set(shown["formats"].values()) == {weights}
    variants = {step["name"]: step["variant"] for step in shown["plan"]["steps"]}
    assert variants["layer0.qkv"] == f"matmul_{weights}"
    assert ("layer0.qkv_quantize" in variants) == (weights == "q8")
    text = run("inspect", model, "--weights", weights)[1]
    assert "= attend(" in text and f"matmul_{weights}" in text


def test_inspect_prints_the_sections_the_tensors_and_the_plan(pack, reference):
    table = list(read_table(pack.read_bytes()))
    sections = read_sections(pack)
    status, text, _ = run("inspect", pack, OCL_ICD_VENDORS="/nowhere")
    assert status == 0
    for name, offset, size, content_hash in table:
        assert re.search(f"{offset:,} +{size:,} +{content_hash:016x} +{re.escape(name)}\n", text)
    assert all(f" {name}\n" in text for name in reference.weights)
    assert re.search(r"layer1\.qkv +matmul .* h\.1\.attn\.c_attn\.weight .*-> qkv\n", text)
    assert json.loads(sections["target"])["device"] in text

    whole = json.loads(run("inspect", "--json", pack)[1])
    assert [section["name"] for section in whole["sections"]] == list(sections)
    assert all(whole[name] == json.loads(sections[name]) for name in ("manifest", "plan", "target"))


def mapped_kib(daemon, pack):
    """The sums of the fields of /proc/PID/smaps over the pack's mappings."""
    totals, inside = {}, False
    for line in Path(f"/proc/{daemon.process.pid}/smaps").read_text().splitlines():
        field, value, *rest = line.split()
        if not field.endswith(":"):
            inside = line.endswith(str(pack))
        elif inside and rest == ["kB"]:
            totals[field[:-1]] = totals.get(field[:-1], 0) + int(value)
    return totals


def test_two_daemons_share_the_mapped_weights(pack, expected):
    with serving(pack) as first, serving(pack) as second:
        assert score(first) == score(second) == expected
        weight_kib = first.connect().ask("status")["weight_bytes"] // 1024
        for memory in (mapped_kib(first, pack), mapped_kib(second, pack)):
            assert memory["Shared_Clean"] + memory["Shared_Dirty"] >= weight_kib
            assert memory["Anonymous"] == 0


def test_packing_over_a_pack_in_use_leaves_its_daemon_alone(pack, expected, tmp_path):
    used = shutil.copy(pack, tmp_path / "used.pack")
    with serving(used) as daemon:
        make_pack(used, used, "--weights", "q4", "--no-kernels")
        assert score(daemon) == expected
    assert json.loads(read_sections(used)["manifest"])["coil"] == "q4"


def test_bad_usage_is_named(model, tmp_path):
    for arguments, status, words in [
        (["pack", "--model", model], 2, "--output"),
        (["pack", "--model", model, "--output", tmp_path], 1, "not a regular file"),
        (["pack", "--model", model, "--output", tmp_path / "no" / "p"], 1, "No such file"),
        (["inspect", model / "config.json"], 1, "is not a pack"),
        (["generate", "--model", tmp_path / "missing.pack", "a"], 1, "No such file"),
    ]:
        result = run(*arguments)
        assert result[0] == status and words in result[2], result
