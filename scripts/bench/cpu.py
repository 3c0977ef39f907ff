"""What the results say about the machine's CPU."""

import re
from pathlib import Path


def has(feature: str) -> bool:
    return feature in Path("/proc/cpuinfo").read_text().split()


def name() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    features = filter(has, ("avx2", "avx512f", "avx512_vnni", "amx_int8"))
    return f"{found[1] if found else 'An unnamed CPU'} ({', '.join(features)})"
