"""The work folder, outside the tree, that holds the peers and their models."""

import os
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
ROOT = Path(os.environ.get("BENCH_WORK") or CACHE / "coild-bench").absolute()
OWN_PYTHON = ROOT / "venv/bin/python"
PYTHON = Path(os.environ.get("BENCH_PYTHON") or OWN_PYTHON)

LLAMA_PACKAGE_VERSION = "0.3.38"
LLAMA_SOURCE = ROOT / f"llama_cpp_python-{LLAMA_PACKAGE_VERSION}/vendor/llama.cpp"
LLAMA_NATIVE = ROOT / "llama-native"
LLAMA_AVX2 = ROOT / "llama-avx2"

MODELS = {
    "gpt2": "openai-community/gpt2",
    "medium": "random weights in GPT-2 medium's shape",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "qwen": "random weights in Qwen2.5-0.5B's shape",
    "granite": "ibm-granite/granite-3.1-1b-a400m-instruct",
}
# Every engine gets this context for a model whose own would take too much memory.
SHORTENED_CONTEXTS = {"granite": 8192}
# CTranslate2 is a peer for these alone.
GPT2_MODELS = ("gpt2", "medium")

# The peers' names for coild's weight formats.
GGUF_TYPES = {"f32": "F32", "f16": "F16", "q8": "Q8_0", "q4": "Q4_0"}
CTRANSLATE2_TYPES = {"f32": "float32", "q8": "int8"}


def formats(model: str) -> list[str]:
    """The weight formats in which a model is measured. Granite would take gigabytes for each."""
    return ["q8"] if model == "granite" else list(GGUF_TYPES)


def checkpoint(model: str) -> Path:
    """The Hugging Face folder that coild loads and that the peers' files are converted from."""
    return ROOT / "models" / model / "checkpoint"


def gguf(model: str, weights: str) -> Path:
    return ROOT / "models" / model / f"{GGUF_TYPES[weights]}.gguf"


def ctranslate2(model: str, weights: str) -> Path:
    return ROOT / "models" / model / f"ctranslate2-{CTRANSLATE2_TYPES[weights]}"


def llama_tool(name: str) -> Path:
    return LLAMA_NATIVE / "bin" / name


def require(path: Path) -> Path:
    if not path.exists():
        raise SystemExit(f"{path} is missing. Make it with: python3 -m scripts.bench.setup")
    return path
