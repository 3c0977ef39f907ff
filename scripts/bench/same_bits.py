"""Samples 1,000 tokens with each family of kernels and each runtime, and compares all the bits.

It needs Intel's runtime for CPUs, which scripts/test installs.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from scripts.bench.daemon import Daemon
from scripts.bench.process import REPOSITORY

INTEL_RUNTIME = REPOSITORY / "build/venv/lib/libintelocl.so"
REQUEST = {"prompt": "Once upon a time", "seed": 1, "ignore_eos": True, "logprobs": 2}
COMPARED = ("tokens", "logprobs", "top_logprobs", "fingerprint")
GPU = {"COILD_KERNELS": "gpu"}


def setups(intel_folder: str) -> dict[str, dict[str, str]]:
    intel = {"OCL_ICD_VENDORS": intel_folder}
    return {
        "PoCL, CPU kernels": {},
        "PoCL, CPU kernels, AVX2": {"POCL_KERNELLIB_NAME": "avx2"},
        "PoCL, CPU kernels, SSE4.1": {"POCL_KERNELLIB_NAME": "sse41"},
        "PoCL, CPU kernels, two devices": {"COILD_DEVICE": "cpu,cpu", "COILD_THREADS": "1"},
        "PoCL, GPU kernels, work-groups of 64": GPU | {"POCL_MAX_WORK_GROUP_SIZE": "64"},
        "Intel, CPU kernels": intel,
        "Intel, GPU kernels, subgroups": intel | GPU,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--tokens", type=int, default=1000)
    options = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "intel.icd").write_text(str(INTEL_RUNTIME))
        for name, variables in setups(folder).items():
            start = time.monotonic()
            with Daemon(options.model, ["--max-tasks", "2"], variables) as daemon:
                reply = daemon.request("generate", max_tokens=options.tokens, **REQUEST)
            results.append([reply[field] for field in COMPARED])
            word = "the same" if results[-1] == results[0] else "DIFFERENT"
            seconds = time.monotonic() - start
            print(f"{name}: {len(reply['tokens'])} tokens, {word}, {seconds:.0f} s", flush=True)
    sys.exit(any(result != results[0] for result in results))


if __name__ == "__main__":
    main()
