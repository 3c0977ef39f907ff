"""The Debian package, unpacked, and the files in config/."""

import json
import os
import re
import subprocess

import jsonschema
import pytest
from harness import ROOT, environment, run

CONFIG = ROOT / "config"


def output(*command, **options):
    """What a command prints, if it succeeds and warns of nothing."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def test_the_packaged_binary_works_from_anywhere_and_names_its_libraries(package, model, client):
    flags = ["--model", model, "--temperature", "0", "--max-tokens", "9", "--json", "x"]
    reply = output(package / "usr/bin/coild", "generate", *flags, cwd="/", env=environment())
    expected = client.ask("generate", prompt="x", temperature=0, max_tokens=9)
    assert json.loads(reply)["tokens"] == expected["tokens"]
    control = (package / "DEBIAN/control").read_text()
    assert "libsystemd0" in control and "opencl-icd" in control
    for conffile in (package / "DEBIAN/conffiles").read_text().split():
        check = ["serve", "--check-config", "--config", package / conffile.lstrip("/")]
        assert "No model is named" in run(*check)[2]
        assert run(*check, "--model", "any")[0] == 0


def test_the_units_are_valid_and_expose_little(package, tmp_path):
    for unit in (package / "usr/lib/systemd/system").iterdir():
        text = unit.read_text().replace("=coild serve", f"={package}/usr/bin/coild serve")
        (tmp_path / unit.name).write_text(text)
    units = [tmp_path / "coild.service", tmp_path / "coild.socket"]
    manuals = os.environ | {"MANPATH": str(package / "usr/share/man")}
    assert output("systemd-analyze", "verify", *units, env=manuals) == ""
    output("systemd-analyze", "security", "--offline=true", "--threshold=15", units[0])


def test_the_man_page_has_every_flag_and_no_warning(package):
    plain = os.environ | {"LC_ALL": "C", "MANWIDTH": "1000"}
    page = output("man", "--warnings", "-l", package / "usr/share/man/man1/coild.1.gz", env=plain)
    flags = set(re.findall(r"--[a-z-]+", run("serve", "--help")[1] + run("generate", "--help")[1]))
    assert {flag for flag in flags if flag not in page} == {"--help"}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("coild ser", ["serve"]),
        ("coild serve --check", ["--check-config"]),
        ("coild generate --check", []),
        ("coild generate --kv-type f", ["f32", "f16"]),
    ],
)
def test_bash_completes_commands_flags_and_choices(package, line, words):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _coild coild "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    completion = package / "usr/share/bash-completion/completions/coild"
    assert output("bash", "-c", script, completion, *line.split()).split() == words


@pytest.mark.parametrize("flag", ["--chat-template", "--updates"])
def test_the_check_notices_a_missing_file(flag, tmp_path):
    status, _, errors = run("serve", "--check-config", "--model", "any", flag, tmp_path / "none")
    assert (status, f"{tmp_path}/none" in errors) == (2, True)


def test_the_schema_is_the_one_that_the_binary_describes():
    hint = "Run: coild describe schema > config/coild.schema.json"
    assert (CONFIG / "coild.schema.json").read_text() == run("describe", "schema")[1], hint


@pytest.mark.parametrize(
    ("settings", "valid"),
    [
        (json.loads((CONFIG / "coild.json").read_text()), True),
        ({"listen": ["unix:/tmp/s", "tcp:127.0.0.1:1"], "http": "[::1]:80", "device": 0}, True),
        ({"listen": "tcp:localhost:1", "kv_memory": "1.5 GiB", "socket_mode": "660"}, True),
        ({"cors_origins": ["https://example.org", "*"], "max_line_bytes": 4096}, True),
        ({"http": "http://localhost:80"}, False),
        ({"weights": "q3"}, False),
        ({"depth": 0}, False),
        ({"kv_memory": "lots"}, False),
        ({"allow_keyless": "yes"}, False),
        ({"modle": "x"}, False),
    ],
)
def test_the_schema_and_the_check_agree(settings, valid, tmp_path):
    schema = json.loads((CONFIG / "coild.schema.json").read_text())
    assert jsonschema.Draft202012Validator(schema).is_valid(settings) == valid
    (tmp_path / "coild.json").write_text(json.dumps(settings))
    status = run("serve", "--check-config", "--model", "any", "--config", tmp_path / "coild.json")[
        0
    ]
    assert status == (0 if valid else 2)
