"""The work folder, outside the tree, that holds the peers and their models."""

import os
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
ROOT = Path(os.environ.get("BENCH_WORK") or CACHE / "coild-bench").absolute()
OWN_PYTHON = ROOT / "venv/bin/python"
PYTHON = Path(os.environ.get("BENCH_PYTHON") or OWN_PYTHON)
# OpenVINO's exporter needs older versions of torch and transformers than the other peers.
OPENVINO_PYTHON = ROOT / "venv-openvino/bin/python"
# Without this, importing OpenVINO sends usage statistics over the network.
NO_TELEMETRY = {"OPENVINO_TELEMETRY_OPTOUT": "1"}

LLAMA_PACKAGE_VERSION = "0.3.38"
LLAMA_SOURCE = ROOT / f"llama_cpp_python-{LLAMA_PACKAGE_VERSION}/vendor/llama.cpp"
LLAMA_NATIVE = ROOT / "llama-native"
LLAMA_AVX2 = ROOT / "llama-avx2"
ONNX = ROOT / "models/minilm/onnx"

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

# coild loads these models from the same GGUF files as the peers. Their formats have GGUF's names.
REAL_GGUF, RANDOM_GGUF = "smollm2-1.7b", "llama-8b"
FAMILIES = {"qwen3.5": "Qwen3.5-0.8B", "gemma3": "Gemma 3 270M"}
EMBEDDER = "minilm"
GGUF_MODELS = {
    REAL_GGUF: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    RANDOM_GGUF: "random weights in Llama-3-8B's shape",
    **{model: f"random weights in {name}'s shape" for model, name in FAMILIES.items()},
    EMBEDDER: "sentence-transformers/all-MiniLM-L6-v2",
}
GGUF_FORMATS = {
    REAL_GGUF: ["Q4_K_M", "Q8_0", "Q4_0", "IQ4_XS"],
    EMBEDDER: ["f32", "q8"],
    **{model: ["Q4_K_M"] for model in (RANDOM_GGUF, *FAMILIES)},
}


def formats(model: str) -> list[str]:
    """The weight formats in which a model is measured. Granite would take gigabytes for each."""
    if model in GGUF_FORMATS:
        return GGUF_FORMATS[model]
    return ["q8"] if model == "granite" else list(GGUF_TYPES)


def checkpoint(model: str) -> Path:
    """The Hugging Face folder that coild loads and that the peers' files are converted from."""
    return ROOT / "models" / model / "checkpoint"


def gguf(model: str, weights: str) -> Path:
    """`weights` is coild's name for a format, such as q8, or GGUF's, such as Q8_0."""
    return ROOT / "models" / model / f"{GGUF_TYPES.get(weights, weights)}.gguf"


def openvino_type(weights: str) -> str:
    """OpenVINO's own format that stands beside a GGUF format."""
    return "int8" if weights == "Q8_0" else "int4"


def openvino(model: str, kind: str) -> Path:
    return ROOT / "models" / model / f"openvino-{kind}"


def ctranslate2(model: str, weights: str) -> Path:
    return ROOT / "models" / model / f"ctranslate2-{CTRANSLATE2_TYPES[weights]}"


def llama_tool(name: str) -> Path:
    return LLAMA_NATIVE / "bin" / name


def require(path: Path) -> Path:
    if not path.exists():
        raise SystemExit(f"{path} is missing. Make it with: python3 -m scripts.bench.setup")
    return path
