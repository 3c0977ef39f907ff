"""The manual's limits, at their edges. Those that take a daemon under load are tested with it."""

import json
import os
import shutil
import struct

import pytest
from harness import run
from tiny_model import END

KIB, MIB = 1 << 10, 1 << 20


def fails(*arguments, **options):
    status, _, log = run(*arguments, **options)
    assert status in (1, 2), log
    return log


@pytest.mark.parametrize(
    ("field", "most", "make"),
    [
        ("id", 256, lambda size: "x" * size),
        ("api_key", 1024, lambda size: "x" * size),
        ("cache_salt", 256, lambda size: "x" * size),
        ("stop", 64, lambda size: ["x"] * size),
        ("stop", 1024, lambda size: "x" * size),
        ("stop_tokens", 1023, lambda size: [[1] * size]),
        ("bad_words", 256, lambda size: "x" * size),
        ("bad_words", 512, lambda size: [1] * size),
        ("labels", 16, lambda size: [1] * size),
        ("logit_bias", 1024, lambda size: {f"{i % 200:0{3 + i // 200}}": 0 for i in range(size)}),
    ],
)
def test_an_option_may_reach_its_limit_but_not_pass_it(client, field, most, make):
    request = {"prompt": "x", "max_tokens": 1, "ignore_eos": True}
    client.ask("generate", **request, **{field: make(most)})
    error = client.error("generate", **request, **{field: make(most + 1)})
    assert (error["code"], error["field"]) == ("invalid_request", field)


def test_a_conversation_has_a_limit(client):
    error = client.error("generate", messages=[{"role": "user"}] * 16385)
    assert "1 to 16384" in error["message"]


@pytest.mark.parametrize(
    ("key", "most", "item"),
    [("listen", 16, "unix:/s"), ("updates", 64, "/"), ("cors_origins", 64, "*")],
)
def test_a_list_of_settings_may_reach_its_limit_but_not_pass_it(key, most, item):
    flags = ["--" + key.replace("_", "-"), item]
    assert run("serve", "--model", "x", "--check-config", *flags * most)[0] == 0
    assert f"up to {most}" in fails("serve", "--model", "x", "--check-config", *flags * (most + 1))


@pytest.mark.parametrize(("flag", "text"), [("--config", "{}"), ("--api-key-file", "key")])
def test_a_file_of_settings_may_have_a_mebibyte(flag, text, tmp_path):
    check = ["serve", "--model", "x", "--check-config", flag, tmp_path / "file"]
    (tmp_path / "file").write_text(text.ljust(MIB))
    assert run(*check)[0] == 0
    (tmp_path / "file").write_text(text.ljust(MIB + 1))
    assert "1,048,576" in fails(*check)


@pytest.mark.parametrize("command", ["generate", "chat"])
def test_standard_input_is_read_no_further_than_a_request_may_go(daemon, command):
    log = fails(
        *(command, "--connect", daemon.addresses()[0]), stdin=b"x" * MIB, COILD_MAX_LINE_BYTES="1K"
    )
    assert "longer than 1024 bytes" in log


def test_a_flag_may_not_nest_without_end():
    assert "--messages" in fails("generate", "--messages", "[" * 60_000 + "]" * 60_000)


@pytest.fixture
def folder(model, tmp_path):
    return shutil.copytree(model, tmp_path / "model")


def packing(folder, *flags):
    """A command that reads all of a model and compiles nothing."""
    return ["pack", "--model", folder, "--no-kernels", "--output", folder.parent / "p", *flags]


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("config.json", 16 * MIB),
        ("tokenizer.json", 64 * MIB),
        ("vocab.json", 64 * MIB),
        ("merges.txt", 64 * MIB),
    ],
)
def test_a_model_s_file_above_its_limit_is_refused(folder, name, most):
    (folder / name).touch()
    os.truncate(folder / name, most + 1)
    log = fails(*packing(folder))
    assert name in log and f"{most:,}" in log


def write_tokenizer(folder, **parts):
    parts["model"] = {"vocab": json.loads((folder / "vocab.json").read_text()), "merges": []}
    parts["pre_tokenizer"] = parts["decoder"] = {"type": "ByteLevel"}
    (folder / "tokenizer.json").write_text(json.dumps(parts))


def post_processor(repeats):
    single = [{"SpecialToken": {"id": "s"}}] * repeats + [{"Sequence": {}}]
    tokens = {"s": {"ids": [END, END]}}
    return {"type": "TemplateProcessing", "single": single, "special_tokens": tokens}


def normalizer(steps):
    return {"type": "Sequence", "normalizers": [{"type": "NFC"}] * steps}


@pytest.mark.parametrize(
    ("part", "most", "words"), [(post_processor, 512, "1024 tokens"), (normalizer, 32, "32 steps")]
)
def test_a_tokenizer_may_reach_its_limit_but_not_pass_it(folder, part, most, words):
    write_tokenizer(folder, **{part.__name__: part(most)})
    assert run(*packing(folder))[0] == 0
    write_tokenizer(folder, **{part.__name__: part(most + 1)})
    assert words in fails(*packing(folder))


def test_added_tokens_have_a_limit_in_all(folder):
    write_tokenizer(folder, added_tokens=["x" * KIB] * 8 * KIB + ["y"])
    assert "8,388,609 bytes in all; the limit is 8,388,608" in fails(*packing(folder))


def test_a_tokenizer_s_pattern_has_a_limit(folder):
    pattern = {"Regex": r"\w" * 32 * KIB + "x"}
    write_tokenizer(folder, normalizer={"type": "Replace", "pattern": pattern, "content": ""})
    assert "65,537 bytes; the limit is 65,536" in fails(*packing(folder))


def test_shards_have_a_limit(folder):
    (folder / "model.safetensors").unlink()
    index = {"weight_map": {str(i): f"{i}.safetensors" for i in range(513)}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    assert "from 1 to 512" in fails(*packing(folder))


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (struct.pack("<IQQ", 3, 65537, 0), "65,537 tensors"),
        (struct.pack("<IQQ", 3, 0, 65537), "65,537 keys"),
        (struct.pack("<IQQQ", 3, 0, 1, 64 * MIB), "67,108,864"),
    ],
    ids=["tensors", "keys", "bytes"],
)
def test_a_gguf_header_has_limits(tmp_path, start, words):
    file = tmp_path / "model.gguf"
    file.write_bytes(b"GGUF" + start)
    os.truncate(file, 65 * MIB)
    assert words in fails(*packing(file))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"r": 4097}, "from 1 to 4,096"),
        ({"rank_pattern": {f"m{i}": 1 for i in range(4097)}}, "4,096 patterns"),
    ],
)
def test_an_adapter_has_limits(client, tmp_path, options, words):
    (tmp_path / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA"} | options))
    assert words in client.error("update", path=str(tmp_path))["message"]


def test_a_pack_s_table_has_a_limit(tmp_path):
    (tmp_path / "p").write_bytes(b"COILPACK" + struct.pack("<IIQ", 1, 16 * MIB + 1, 0))
    assert "limit of 16 MiB" in fails("inspect", tmp_path / "p")


def test_a_line_of_an_audit_log_has_a_limit(tmp_path):
    log = tmp_path / "log"
    log.touch()
    os.truncate(log, 1 << 40)
    assert "33,554,432" in fails("audit", "diff", log, log)
