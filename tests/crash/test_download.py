"""A download that is killed, or fills the disk, at each of its steps."""

import shutil

import pytest
from disk import FAULTS, at_each_step
from harness import run
from hub import COMMIT, serve_hub


@pytest.fixture(scope="module")
def files(model):
    return {path.name: path.read_bytes() for path in model.iterdir()}


@pytest.fixture(scope="module")
def hub(files):
    with serve_hub({"owner/tiny": files}) as started:
        yield started


@pytest.mark.parametrize("fault", FAULTS)
def test_a_snapshot_has_only_whole_files_and_the_next_run_completes_it(hub, files, fault, tmp_path):
    cache = tmp_path / "hub"
    folder = cache / "models--owner--tiny"
    variables = hub.variables(tmp_path)
    command = ["pack", "--model", "owner/tiny", "--no-kernels", "--output", tmp_path / "pack"]

    def snapshot():
        return {path.name: path.read_bytes() for path in folder.glob(f"snapshots/{COMMIT}/*")}

    for _ in at_each_step(cache, fault, *command, **variables):
        assert snapshot().items() <= files.items()
        status, _, log = run(*command, **variables)
        assert status == 0, log
        assert snapshot() == files and (folder / "refs/main").read_text() == COMMIT
        assert not list(cache.rglob("*.incomplete"))
        shutil.rmtree(cache)
