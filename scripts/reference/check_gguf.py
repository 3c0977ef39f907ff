"""Checks coild on GGUF files that llama.cpp's own converter and quantiser make.

Each model is converted, then quantised to each type. coild serves the file at f32, and must give
the tokens of the original tokenizer and, within 1e-3, the log-probabilities that transformers gets
from the same file, or for F32 from the original. A model is a Hugging Face folder, or else one of
the families: random weights with a real vocabulary. It needs llama.cpp from scripts.bench.setup.

Example: python3 -m scripts.reference.check_gguf llama llama3 qwen2 qwen3 --types Q8_0 Q4_K_M
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
import torch
import transformers
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import Tokenizer

from scripts.bench import work
from scripts.bench.daemon import Daemon
from scripts.reference import families
from scripts.reference.make_values import PROMPTS, scored
from scripts.reference.tokenizer_cases import mixtures, multilingual
from tests.reference.tiny_families import write_family

VOCABULARIES = {
    **dict.fromkeys(["llama", "mistral", "phi3", "phi4-mini"], "Llama 2"),
    **dict.fromkeys(["llama3", "smollm3", "lfm2"], "Llama 3"),
    **dict.fromkeys(
        ["qwen2", "qwen3", "qwen3-yarn", "qwen3-moe", "gpt-oss", "gpt-oss-mxfp4"], "Qwen2"
    ),
    **dict.fromkeys(["qwen3.5", "qwen3.5-moe"], "Qwen2"),
    **dict.fromkeys(["gemma3", "gemma4", "gemma4-moe"], "Llama 2 in Gemma's pipeline"),
}
# The K types need rows of 256.
SHAPE = {"hidden_size": 256, "head_dim": 64, "intermediate_size": 512}
TOLERANCE = 1e-3


def sentencepiece_model() -> bytes:
    """Llama 2's tokenizer.model, from which the converter takes the scores of the tokens."""
    fields = families.llama_cpp_fields("llama-spm")
    model = ModelProto()
    model.trainer_spec.model_type = model.trainer_spec.BPE
    model.trainer_spec.byte_fallback = True
    columns = (fields[name].contents() for name in ["tokens", "scores", "token_type"])
    for piece, score, kind in zip(*columns, strict=True):
        model.pieces.add(piece=piece, score=score, type=kind)
    return bytes(model.SerializeToString())


def random_model(family: str, folder: Path) -> Path:
    files = families.whole_tokenizer(VOCABULARIES[family])
    content = json.loads(files["tokenizer.json"])
    for token in content["added_tokens"]:
        token["rstrip"] = family.startswith("phi") and token["content"] == "</s>"
    tokenizer = Tokenizer.from_str(json.dumps(content))
    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    if VOCABULARIES[family].startswith("Llama 2"):
        (folder / "tokenizer.model").write_bytes(sentencepiece_model())
    config = {"tokenizer_class": "PreTrainedTokenizerFast"}
    if family.startswith("gemma4"):  # Its converter takes the special tokens from here alone.
        config |= {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    start = next(iter(tokenizer.encode("").ids), None)
    size = tokenizer.get_vocab_size()
    # These have settings that go with their heads' width.
    shape = {} if family.startswith(("phi4", "gemma", "lfm2", "qwen3.5")) else SHAPE
    if family == "mistral":
        shape = {**SHAPE, "sliding_window": 1024}  # The converter leaves the window out.
    if family == "gemma4":
        shape = {"vocab_size_per_layer_input": size}
    return write_family(
        family, folder, "", vocab_size=size, bos_token_id=start, eos_token_id=2, **shape
    )


def run(*command: object) -> None:
    done = subprocess.run([str(part) for part in command], capture_output=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr.decode(errors="replace")[-2000:])


def reference_model(folder: Path, file: Path) -> Any:
    """The original's config, with the weights that the loader in transformers finds in the file."""
    if file.stem == "F32":
        return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
    config = transformers.AutoConfig.from_pretrained(folder)
    return transformers.AutoModelForCausalLM.from_pretrained(
        file.parent, gguf_file=file.name, config=config, dtype=torch.float32
    ).eval()


def check(name: str, folder: Path, file: Path) -> bool:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    rng = random.Random(1)
    texts = [*PROMPTS, *mixtures(rng, 200, families.FRAGMENTS), *multilingual(rng, 100)]
    tokens = tokenizer.encode(" ".join(PROMPTS)).ids[:160]
    wanted = scored(reference_model(folder, file), tokens)["logprobs"]
    with Daemon(file, ["--weights", "f32"]) as daemon:
        wrong = [
            t
            for t in texts
            if daemon.request("tokenize", text=t)["tokens"] != tokenizer.encode(t).ids
        ]
        got = daemon.request("score", prompt=tokens)["logprobs"][1:]
    error = max(abs(a - b) for a, b in zip(got, wanted, strict=True))
    kinds = sorted({t.tensor_type.name for t in gguf.GGUFReader(file).tensors})
    print(f"{name}, {file.stem} ({' '.join(kinds)}): off by {error:.1e};", end=" ")
    print(f"{len(wrong)} of {len(texts)} texts differ {wrong[:2] or ''}", flush=True)
    return error <= TOLERANCE and not wrong


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+")
    parser.add_argument(
        "--types", nargs="+", default=["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_K_M", "Q6_K"]
    )
    options = parser.parse_args()
    torch.set_grad_enabled(False)

    passed = True
    for name in options.models:
        with tempfile.TemporaryDirectory() as scratch:
            folder = random_model(name, Path(scratch, name)) if name in VOCABULARIES else Path(name)
            whole = Path(scratch, "F32.gguf")
            converter = work.LLAMA_SOURCE / "convert_hf_to_gguf.py"
            # The random Qwen3.5 has no layers for drafts, which the converter otherwise looks for.
            drafts = ["--no-mtp"] if name.startswith("qwen3.5") else []
            run(sys.executable, converter, folder, "--outtype", "f32", "--outfile", whole, *drafts)
            for kind in options.types:
                file = whole.with_stem(kind)
                if file != whole:
                    run(work.llama_tool("llama-quantize"), whole, file, kind)
                passed &= check(name, folder, file)
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
