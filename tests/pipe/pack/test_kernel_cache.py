"""The kernels that `serve` keeps without a pack. A start that compiles is slow, so few do here."""

import os
import shutil

import pytest
from starts import PROMPT, compiled, score, serving


def test_kernels_are_kept_and_a_damaged_cache_is_rebuilt(model, reference, tmp_path):
    def start():
        with serving(model, XDG_CACHE_HOME=str(tmp_path), CACHE_DIRECTORY="") as daemon:
            logprobs = score(daemon)["logprobs"][1:]
            assert logprobs == pytest.approx(reference.score(PROMPT), abs=1e-4)
            # Where PoCL would look by itself, leave what it has just written, damaged.
            (own,) = tmp_path.glob("coild/coild-pocl-*")
            shutil.copytree(own, tmp_path / "pocl/kcache", dirs_exist_ok=True)
            libraries = list(tmp_path.glob("pocl/**/*.so"))
            assert libraries
            for library in libraries:
                library.write_bytes(b"damaged")
            return compiled(daemon), "is damaged: section kernels" in daemon.log()

    assert start() == (True, False)
    assert start() == (False, False)
    (entry,) = tmp_path.glob("coild/kernels/*")
    content = bytearray(entry.read_bytes())
    content[-100] ^= 1
    entry.write_bytes(content)
    assert start() == (True, True)
    assert start() == (False, False)
    assert not list(tmp_path.glob("coild/coild-pocl-*"))


def test_caches_that_cannot_be_written_cost_a_warning(model, reference, tmp_path):
    # Permissions would not stop root, but a file in place of a folder stops anyone.
    (tmp_path / "file").touch()
    blocked = tmp_path / "file" / "cache"
    variables = {"POCL_CACHE_DIR": str(blocked / "pocl"), "TMPDIR": str(tmp_path)}
    with serving(model, "--cache-folder", blocked, **variables) as daemon:
        assert score(daemon)["logprobs"][1:] == pytest.approx(reference.score(PROMPT), abs=1e-4)
        assert f"cannot keep its files in {blocked / 'pocl'}" in daemon.log()
        assert f"cannot keep its files in {blocked}:" in daemon.log()
        assert "cannot be kept for the next start" in daemon.log()


def test_a_killed_daemon_s_driver_folder_is_removed_and_a_live_one_s_is_not(model, tmp_path):
    def folders():
        return set(tmp_path.glob("coild-pocl-*"))

    with serving(model, POCL_CACHE_DIR=str(tmp_path)):
        live = folders()
        with serving(model, POCL_CACHE_DIR=str(tmp_path)) as killed:
            killed.process.kill()
            killed.wait()
        assert len(folders()) == 2
        for folder in folders():
            os.utime(folder, (0, 0))
        with serving(model, POCL_CACHE_DIR=str(tmp_path)):
            pass
        assert folders() == live
