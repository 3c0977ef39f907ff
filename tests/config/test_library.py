"""Programs that are built against the packaged library."""

import re
import subprocess

import numpy as np
import pytest
from harness import ROOT, environment
from tiny_model import VOCABULARY, decode

TEXT = "the dog"


def output(*command):
    done = subprocess.run(command, capture_output=True, cwd="/", env=environment())
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout.decode()


def test_the_example_finds_the_package_and_agrees_with_the_reference(
    package, model, reference, tmp_path
):
    source = package / "usr/share/coild/example"
    output("cmake", "-S", source, "-B", tmp_path, "-GNinja", f"-DCMAKE_PREFIX_PATH={package}/usr")
    output("cmake", "--build", tmp_path)
    text, reason, logprob, embedding, _ = output(tmp_path / "example", model, TEXT).rsplit("\n", 4)

    prompt, tokens = list(TEXT.encode()), []
    for _ in range(20):
        tokens.append(int(np.argmax(reference.logprobs(prompt + tokens)[-1][:VOCABULARY])))
    assert (text, reason) == (decode(tokens), "finish reason: length")
    expected = sum(reference.score(prompt)[1 - len(prompt) :])
    assert float(logprob.split()[-1]) == pytest.approx(expected, abs=0.02)
    state = reference.hidden(prompt)[-1]
    given = [float(word) for word in embedding.split()[1:-1]]
    assert given == pytest.approx((state / np.linalg.norm(state))[:4], abs=2e-3)


def test_the_library_gives_the_daemons_results_and_errors(package, model, client, tmp_path):
    usr, program, template = package / "usr", tmp_path / "user", tmp_path / "template"
    source = ROOT / "tests/config/library_user.cpp"
    flags = (f"-I{usr}/include", f"-L{usr}/lib", f"-Wl,-rpath,{usr}/lib", "-lcoild")
    output("c++", "-std=c++17", source, "-o", program, *flags)
    template.write_text("<{{ messages[0].content }}>")
    lines = dict(line.split(maxsplit=1) for line in output(program, model, template).splitlines())

    def sampled(prompt):
        reply = client.ask("generate", prompt=prompt, max_tokens=8, seed=5, top_k=50, top_p=0.9)
        return " ".join(map(str, [reply["finish_reason"], *reply["tokens"]]))

    assert lines == {
        "missing": "load_failed",
        "misspelt": "invalid_request",
        "long": "context_exceeded",
        "bytes": "invalid_request",
        "chat": sampled("<x>"),
        "generate": sampled("x"),
        "schema": "true",
        "stopped": "cancelled",
        "thrown": "own",
        "vectors": "2100",
    }


def test_the_library_exports_nothing_of_coilds_but_its_api(package):
    symbols = output("nm", "--dynamic", "--defined-only", "-C", package / "usr/lib/libcoild.so")
    names = set(re.findall(r"^\w+ \w (?:\w+ (?:name )?for )?coild::(\w+)", symbols, re.MULTILINE))
    assert names == {"Model", "Error"}
