"""A pack that is written over while it is in use gives no wrong result, and no crash."""

import os
import shutil

import numpy as np
import pytest
from harness import ENDLESS, run
from tiny_model import TinyModel

TEXT = b"the same bits"


@pytest.fixture(scope="module")
def packs(tmp_path_factory):
    """Two models, each with its pack."""
    made = []
    for seed in (1, 2):
        folder, reference = tmp_path_factory.mktemp("packed"), TinyModel(seed)
        flags = ("--model", reference.write(folder), "--output", folder / "pack", "--no-kernels")
        assert run("pack", *flags)[0] == 0
        made.append((reference, folder / "pack"))
    return made


def gives_the_scores_of(reference, client):
    logprobs = client.ask("score", prompt=list(TEXT))["logprobs"][1:]
    return np.allclose(logprobs, reference.score(list(TEXT))[-len(logprobs) :], atol=0.02)


@pytest.mark.parametrize("cuts_short", [False, True])
def test_requests_fail_with_the_cause_and_the_file_is_loaded_again(
    serve, device, packs, tmp_path, cuts_short
):
    (first, first_pack), (second, second_pack) = packs
    served = shutil.copyfile(first_pack, tmp_path / "served.pack")
    daemon = serve("--model", served)
    client, other = daemon.connect(), daemon.connect()
    assert gives_the_scores_of(first, client) and not gives_the_scores_of(second, client)

    with device.held():
        client.send(**ENDLESS)
        while other.ask("status")["cycles_queued"] == 0:
            continue
        if cuts_short:
            os.truncate(served, 0)
        else:
            shutil.copyfile(second_pack, served)
    error = client.read_all()[-1]["error"]
    assert error["code"] == "device_fault" and f"{served}, which was changed" in error["message"]

    if cuts_short:
        assert client.error("score", prompt="ab")["code"] == "load_failed"
        shutil.copyfile(second_pack, served)
    assert gives_the_scores_of(second, client)
