"""`coild check` on Intel's runtime for CPUs. It has another compiler than PoCL, subgroups and
packed dot products, and no exact division. check_test.cpp shows that the checksums are right."""

import platform
import sys
from pathlib import Path

import pytest
from harness import run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="It is only for x86-64.")


@pytest.fixture
def intel(tmp_path):
    (tmp_path / "intel.icd").write_text(str(Path(sys.prefix) / "lib/libintelocl.so"))
    return {"OCL_ICD_VENDORS": str(tmp_path)}


def test_intels_runtime_gives_the_known_bits(intel):
    status, output, errors = run("check", "--kernels", "gpu", **intel)
    assert (status, errors) == (0, ""), output
    assert "Khronos's shuffles, Khronos's dot products" in output
    assert "coild's own division" in output
    assert output.count(" ok\n") == 15
