"""A daemon that is killed, or fills the disk, during an update or an audit."""

from contextlib import closing

import pytest
from disk import KILLED, NO_ROOM, faulty
from harness import Daemon, run
from tiny_model import TinyModel

PROMPT = list(b"The dog")
# An audit's file is made and opened; then come its header and each cycle's rows.
HEADER, SECOND_CYCLE = 3, 5


def assert_serves(client, reference):
    logprobs = client.ask("score", prompt=PROMPT)["logprobs"]
    assert logprobs[1:] == pytest.approx(reference.score(PROMPT), abs=1e-4)


@pytest.fixture
def other(tmp_path_factory):
    return TinyModel(seed=2).write(tmp_path_factory.mktemp("other"))


def test_a_daemon_killed_in_an_update_starts_again_as_it_was(model, reference, other, tmp_path):
    address = f"unix:{tmp_path}/s"
    flags = ["--model", model, "--listen", address]
    # By then, some of its tensors have been read and some have not.
    fault = faulty(other / "model.safetensors", "KILL", 20, DISK_READS_COUNT="1")
    with closing(Daemon(*flags, **fault)) as daemon:
        daemon.addresses()
        status, _, log = run("update", "--connect", address, other)
        assert (status, "went away" in log, daemon.wait()) == (1, True, KILLED)
    with closing(Daemon(*flags)) as daemon:
        client = daemon.connect()
        assert_serves(client, reference)
        client.ask("update", path=str(other))
        assert_serves(client, TinyModel(seed=2))


def test_a_full_disk_ends_an_audit_but_neither_serving_nor_updates(model, other, tmp_path):
    cut, refused = tmp_path / "cut", tmp_path / "refused"
    with closing(Daemon("--model", model, **faulty(tmp_path, "FULL", SECOND_CYCLE))) as daemon:
        client = daemon.connect()
        client.ask("audit", action="on", file=str(cut))
        client.ask("score", prompt=PROMPT)
        client.ask("score", prompt=[1, 2])
        reply = client.ask("audit", action="off")
        assert NO_ROOM in reply["problem"] and reply["dropped_rows"] > 0
        assert NO_ROOM in client.error("audit", action="on", file=str(refused))["message"]
        client.ask("update", path=str(other))
        assert_serves(client, TinyModel(seed=2))
    assert "The first log is unfinished" in run("audit", "diff", cut, cut)[1]


def test_an_audit_that_was_killed_counts_as_far_as_it_goes_and_says_so(model, tmp_path):
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    generate = ["generate", "--model", model, "--temperature", 0, "--max-tokens", 3, "xyz"]
    assert run(*generate, "--audit", whole)[0] == 0
    assert run(*generate, "--audit", cut, **faulty(cut, "KILL", SECOND_CYCLE))[0] == KILLED
    status, output, _ = run("audit", "diff", whole, cut)
    assert (status, "Compared 3 rows" in output, "first log" in output) == (0, True, False)
    assert "The second log is unfinished" in output


def test_an_audit_without_room_for_its_header_leaves_no_file(model, tmp_path):
    file = tmp_path / "audit"
    status, _, log = run("serve", "--model", model, "--audit", file, **faulty(file, "FULL", HEADER))
    assert (status, NO_ROOM in log, file.exists()) == (1, True, False)
