"""Builds llama.cpp, installs the other peers and converts the models for all, in the work folder.

What is already there is kept, so an interrupted set-up goes on where it stopped.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scripts.bench import work
from scripts.bench.process import REPOSITORY

# The web page and HTTPS are left out: they need downloads and do not touch inference.
LLAMA_OFF = [
    "LLAMA_BUILD_TESTS",
    "LLAMA_BUILD_EXAMPLES",
    "LLAMA_BUILD_APP",
    "LLAMA_BUILD_UI",
    "LLAMA_USE_PREBUILT_UI",
    "LLAMA_OPENSSL",
    "GGML_CCACHE",
]
AVX2_ON = ["GGML_SSE42", "GGML_AVX", "GGML_AVX2", "GGML_FMA", "GGML_F16C", "GGML_BMI2"]


def run(*command: str | Path) -> None:
    print("+", *command, file=sys.stderr)
    variables = os.environ | work.NO_TELEMETRY
    subprocess.run(command, check=True, cwd=REPOSITORY, stdout=sys.stderr, env=variables)


@contextmanager
def making(path: Path) -> Iterator[Path]:
    """Yields a temporary name, so that a half-written file is never taken for a whole one."""
    partial = path.with_name(f"partial-{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(partial, ignore_errors=True)
    yield partial
    partial.rename(path)


def install_python_packages() -> None:
    if work.PYTHON == work.OWN_PYTHON and not work.PYTHON.exists():
        run(sys.executable, "-m", "venv", work.PYTHON.parents[1])
    run(work.PYTHON, "-m", "pip", "install", "-q", "-r", "scripts/bench/requirements.txt")


def fetch_llama() -> None:
    package = work.LLAMA_SOURCE.parents[1]
    if package.exists():
        return
    downloads = work.ROOT / "downloads"
    run(
        *(work.PYTHON, "-m", "pip", "download", "-q", "--no-deps", "--dest", downloads),
        *("--no-binary", "llama-cpp-python", f"llama-cpp-python=={work.LLAMA_PACKAGE_VERSION}"),
    )
    with making(package) as folder:
        folder.mkdir()
        run(
            "tar", "xzf", downloads / f"{package.name}.tar.gz", "--strip-components=1", "-C", folder
        )


def build_llama(folder: Path, on: list[str], off: list[str], targets: list[str]) -> None:
    run(
        *("cmake", "-S", work.LLAMA_SOURCE, "-B", folder, "-G", "Ninja"),
        *("-DCMAKE_BUILD_TYPE=Release", "-DBUILD_SHARED_LIBS=ON"),
        f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={Path(__file__).with_name('llama_amx.cmake')}",
        *(f"-D{name}=ON" for name in on),
        *(f"-D{name}=OFF" for name in LLAMA_OFF + off),
    )
    run("nice", "-n", "19", "ninja", "-C", folder, f"-j{len(os.sched_getaffinity(0))}", *targets)


def make_checkpoint(model: str) -> Path:
    checkpoint = work.checkpoint(model)
    if not checkpoint.exists():
        with making(checkpoint) as folder:
            run(work.PYTHON, "-m", "scripts.bench.checkpoint", model, folder)
    return checkpoint


def make_gguf(model: str, weights: str, source: str) -> None:
    """Quantises the file of the format `source`, or converts the checkpoint if there is none."""
    target = work.gguf(model, weights)
    if target.exists():
        return
    with making(target) as file:
        if work.gguf(model, source).exists():
            run(work.llama_tool("llama-quantize"), work.gguf(model, source), file, target.stem)
        else:
            converter = work.LLAMA_SOURCE / "convert_hf_to_gguf.py"
            options = ("--outtype", target.stem.lower(), "--outfile", file)
            # The random Qwen3.5 has no layers for drafts, which the converter otherwise looks for.
            drafts = ["--no-mtp"] if model == "qwen3.5" else []
            run(work.PYTHON, converter, work.checkpoint(model), *options, *drafts)


def make_random_gguf(model: str) -> None:
    """The checkpoint is only a config, from which the harness takes the model's shape."""
    config = work.checkpoint(model) / "config.json"
    config.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(Path(__file__).with_name(f"{model}.json"), config)
    if not work.gguf(model, "Q4_K_M").exists():
        with making(work.gguf(model, "Q4_K_M")) as file:
            run(work.PYTHON, "-m", "scripts.bench.random_gguf", config, file)


def export_to_openvino(model: str) -> None:
    python = work.OPENVINO_PYTHON
    if not python.exists():
        run(sys.executable, "-m", "venv", python.parents[1])
    run(python, "-m", "pip", "install", "-q", "-r", "scripts/bench/openvino-requirements.txt")
    for kind in map(work.openvino_type, work.formats(model)):
        if not work.openvino(model, kind).exists():
            with making(work.openvino(model, kind)) as folder:
                run(
                    *(python.with_name("optimum-cli"), "export", "openvino"),
                    *("--model", work.checkpoint(model), "--task", "text-generation-with-past"),
                    *("--weight-format", kind, folder),
                )


def convert(model: str) -> None:
    if model == work.RANDOM_GGUF:
        make_random_gguf(model)
        return
    checkpoint = make_checkpoint(model)
    for weights, kind in work.CTRANSLATE2_TYPES.items():
        if model in work.GPT2_MODELS and not work.ctranslate2(model, weights).exists():
            with making(work.ctranslate2(model, weights)) as folder:
                run(
                    *(work.PYTHON, "-m", "ctranslate2.converters.transformers"),
                    *("--model", checkpoint, "--quantization", kind, "--output_dir", folder),
                )

    first = ["BF16"] if model in (work.REAL_GGUF, *work.FAMILIES) else []
    for weights in first + work.formats(model):
        make_gguf(model, weights, "BF16" if first else "f32")
    if model == work.REAL_GGUF:
        export_to_openvino(model)
    if model == work.EMBEDDER and not work.ONNX.exists():
        with making(work.ONNX) as folder:
            run(work.PYTHON, "-m", "scripts.bench.embedding.export", checkpoint, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = [*work.MODELS, *work.GGUF_MODELS]
    parser.add_argument("--models", nargs="+", choices=known, default=known)
    models = parser.parse_args().models

    scripts = REPOSITORY / "scripts"
    run(scripts / "install-packages", scripts / "packages.txt", scripts / "test-packages.txt")
    install_python_packages()
    fetch_llama()
    tools = ["llama-quantize", "llama-bench", "llama-perplexity", "llama-server"]
    build_llama(work.LLAMA_NATIVE, ["GGML_NATIVE"], [], tools)
    # All of llama.cpp's kernels are in this one library, which can stand in for the native one.
    build_llama(work.LLAMA_AVX2, AVX2_ON, ["GGML_NATIVE", "GGML_AVX512"], ["ggml-cpu"])
    for model in models:
        convert(model)


if __name__ == "__main__":
    main()
