"""Packs, tunings and cached kernels whose writer is killed or fills the disk."""

import fcntl
import os
import resource
import subprocess

import pytest
from disk import FAULTS, KILLED, NO_ROOM, at_each_step, faulty
from harness import BINARY, environment, run


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def pack(model, folder):
    return ["pack", "--model", model, "--no-kernels", "--output", folder / "p"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_pack_is_the_old_one_or_the_new_one_whole(pack, folder, fault):
    assert run(*pack)[0] == 0
    new = (folder / "p").read_bytes()
    (folder / "p").write_bytes(b"old")
    for _ in at_each_step(folder, fault, *pack):
        assert (folder / "p").read_bytes() in ([b"old", new] if fault == "KILL" else [b"old"])
        assert len(os.listdir(folder)) <= (2 if fault == "KILL" else 1)
    assert os.listdir(folder) == ["p"] and (folder / "p").read_bytes() == new


def test_what_another_writer_is_using_or_has_just_made_is_not_removed(pack, folder):
    busy, new, old = (folder / f".coild-partial-{name}" for name in ("busy", "new", "old"))
    busy.write_text("half")
    new.touch()
    old.touch()
    os.utime(old, (0, 0))
    with open(busy) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert run(*pack)[0] == 0
    assert set(folder.iterdir()) == {folder / "p", busy, new}


def test_a_limit_on_the_size_of_files_is_an_error_and_no_signal(pack, folder):
    done = subprocess.run(
        [BINARY, *pack],
        env=environment(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, os.listdir(folder)) == (1, [])
    assert f"Cannot write {folder / 'p'}: File too large" in done.stderr


def test_kernels_whose_writer_is_killed_never_take_their_name(model, tmp_path):
    kernels = tmp_path / "kernels"
    kernels.mkdir()
    generate = ["generate", "--model", model, "--cache-folder", tmp_path, "--max-tokens", 1, "a"]
    # The file is made, written in two parts, synced, and renamed.
    assert run(*generate, **faulty(kernels, "KILL", 5))[0] == KILLED
    assert [path.name[:15] for path in kernels.iterdir()] == [".coild-partial-"]


def test_tuning_onto_a_full_disk_fails_before_the_races(model, tmp_path):
    tuning = tmp_path / "tuning"
    tuning.mkdir()
    tune = ["tune", "--model", model, "--cache-folder", tmp_path]
    status, output, log = run(*tune, **faulty(tuning, "FULL", 1))
    assert (status, output, NO_ROOM in log) == (1, "", True), log
    assert list(tmp_path.rglob("*")) == [tuning]


def test_tuning_that_is_killed_as_it_writes_leaves_no_result(model, tmp_path):
    tuning = tmp_path / "tuning"
    tuning.mkdir()
    flags = ["--model", model, "--cache-folder", tmp_path]
    tune = ["tune", *flags, "--candidates", 1, "--rounds", 1]
    status, races, log = run(*tune, **faulty(tuning, "KILL", 2))
    assert (status, len(races.splitlines())) == (KILLED, 1), log
    assert list(tuning.glob("*.json")) == []
