"""Tokenizers with the pipelines that each family of models publishes in its tokenizer.json."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX
from transformers.tokenization_utils_base import generate_merges

from scripts.bench import work

Files = dict[str, str]
Json = dict[str, Any]

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM3 = "HuggingFaceTB/SmolLM3-3B"
GRANITE = "ibm-granite/granite-3.1-1b-a400m-instruct"
SPECIAL = ["<unk>", "<s>", "</s>"]
FRAGMENTS = [*SPECIAL, "<s", "▁", "12345", "'LL", "'ſ", "e\u0301", " \n ", "\r", "<0x41>", " the"]
CORPUS = ["the 1234 then 123 I'll say it's a aaa ab  the\n\n the? été 23 !! 'LL ab?!\n"]

BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}
DIGITS_THEN_BYTES = {
    "type": "Sequence",
    "pretokenizers": [{"type": "Digits", "individual_digits": True}, BYTES | {"use_regex": True}],
}


def as_files(content: Json) -> Files:
    return {"tokenizer.json": json.dumps(content, separators=(",", ":"), ensure_ascii=False)}


def amended(files: Files, **parts: object) -> Files:
    return as_files(json.loads(files["tokenizer.json"]) | parts)


def split_then_bytes(regex: str) -> Json:
    split = {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}
    return {"type": "Sequence", "pretokenizers": [split, BYTES]}


def start_token(text: str, token: int) -> Json:
    single = [{"SpecialToken": {"id": text, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    special = {text: {"id": text, "ids": [token], "tokens": [text]}}
    return {"type": "TemplateProcessing", "single": single, "pair": [], "special_tokens": special}


def with_special(content: Json, texts: list[str], normalized: bool = False) -> Json:
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip"], False)
    flags |= {"normalized": normalized, "special": True}
    return content | {"added_tokens": [{"id": 0, "content": text} | flags for text in texts]}


def qwen2(model: Json) -> Json:
    return {
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": split_then_bytes(PRETOKENIZE_REGEX),
        "post_processor": BYTES,
        "decoder": BYTES,
        "model": model,
    }


def llama3(model: Json, start: str) -> Json:
    processors = [BYTES, start_token(start, model["vocab"][start])]
    return {
        "pre_tokenizer": split_then_bytes(PRETOKENIZE_REGEX.replace(r"|\p{N}|", r"|\p{N}{1,3}|")),
        "post_processor": {"type": "Sequence", "processors": processors},
        "decoder": BYTES,
        "model": model | {"ignore_merges": True},
    }


def llama2(model: Json) -> Json:
    mark = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    unmark = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
    strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
    decoders = [unmark, {"type": "ByteFallback"}, {"type": "Fuse"}, strip]
    return {
        "normalizer": {
            "type": "Sequence",
            "normalizers": [{"type": "Prepend", "prepend": "▁"}, mark],
        },
        "post_processor": start_token("<s>", model["vocab"]["<s>"]),
        "decoder": {"type": "Sequence", "decoders": decoders},
        "model": model | {"byte_fallback": True, "fuse_unk": True, "unk_token": "<unk>"},
    }


def gemma(model: Json) -> Json:
    content = llama2(model)
    content["decoder"]["decoders"].pop()
    cut = {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious"}
    mark = content["normalizer"]["normalizers"][1]
    return content | {"normalizer": mark, "pre_tokenizer": cut | {"invert": False}}


def metaspace(content: Json, scheme: str, split: bool) -> Json:
    """The form in which later releases of `transformers` save Llama 2's tokenizer."""
    cut = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}
    return content | {"normalizer": None, "pre_tokenizer": cut}


def trained(cut: pre_tokenizers.PreTokenizer, first_tokens: list[str], size: int) -> Json:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = cut
    trainer = trainers.BpeTrainer(vocab_size=size, special_tokens=first_tokens, show_progress=False)
    tokenizer.train_from_iterator(CORPUS, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return {key: model[key] for key in ["type", "vocab", "merges"]}


def small_tokenizers() -> Iterator[tuple[str, Files]]:
    # Merges that cross the words of every pipeline show where each one cuts.
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    bpe = trained(to_bytes, [*SPECIAL, *sorted(to_bytes.alphabet()), "aaa", "The"], 290)
    smollm2 = {"pre_tokenizer": DIGITS_THEN_BYTES, "decoder": BYTES, "model": bpe}
    yield "SmolLM2's pipeline", as_files(with_special(smollm2, SPECIAL))
    yield "Qwen's pipeline", as_files(with_special(qwen2(bpe), SPECIAL))
    yield "Llama 3's pipeline", as_files(with_special(llama3(bpe, "<s>"), SPECIAL))
    for behavior, invert in [("Removed", True), ("MergedWithPrevious", False)]:
        steps = split_then_bytes(r"\p{Lu}?\p{Ll}+|\s")
        steps["pretokenizers"][0] |= {"behavior": behavior, "invert": invert}
        yield (
            f"Split, {behavior}",
            as_files(with_special(smollm2 | {"pre_tokenizer": steps}, SPECIAL)),
        )

    # Without the bytes from F0 on, an emoji is an unknown token.
    fallback = [f"<0x{byte:02X}>" for byte in range(0xF0)]
    pieces = llama2(trained(pre_tokenizers.Metaspace(split=False), [*SPECIAL, *fallback], 290))
    yield "Llama 2's pipeline", as_files(with_special(pieces, SPECIAL))
    yield "Llama 2's with normalized tokens", as_files(with_special(pieces, SPECIAL, True))
    for scheme, split in [("first", False), ("always", True)]:
        yield (
            f"Metaspace, {scheme}",
            as_files(with_special(metaspace(pieces, scheme, split), SPECIAL)),
        )


def llama_cpp_fields(name: str) -> Json:
    """The metadata in one of the files of vocabulary that llama.cpp tests itself with."""
    reader = gguf.GGUFReader(work.require(work.LLAMA_SOURCE / f"models/ggml-vocab-{name}.gguf"))
    return {key.rpartition(".")[2]: field for key, field in reader.fields.items()}


def llama_cpp_vocabulary(name: str) -> tuple[Json, list[str]]:
    """Its BPE model and its special tokens."""
    fields = llama_cpp_fields(name)
    tokens, kinds = fields["tokens"].contents(), fields["token_type"].contents()
    vocabulary = {text: token for token, text in enumerate(tokens)}
    if "merges" in fields:
        merges = fields["merges"].contents()
    else:
        merges = generate_merges(
            vocabulary, dict(zip(tokens, fields["scores"].contents(), strict=True))
        )
    special = [text for text, kind in zip(tokens, kinds, strict=True) if kind in (2, 3)]
    return {"type": "BPE", "vocab": vocabulary, "merges": merges}, special


def whole_tokenizer(name: str) -> Files:
    if hub_name := {"SmolLM2": SMOLLM2, "Granite": GRANITE}.get(name):
        published = Path(hf_hub_download(hub_name, "tokenizer.json"))
        return {"tokenizer.json": published.read_text(encoding="utf-8")}
    file, pipeline = {
        "Llama 2": ("llama-spm", llama2),
        "Llama 2 in Gemma's pipeline": ("llama-spm", gemma),
        "Llama 3": ("llama-bpe", lambda model: llama3(model, "<|begin_of_text|>")),
        "Qwen2": ("qwen2", qwen2),
    }[name]
    model, special = llama_cpp_vocabulary(file)
    return as_files(with_special(pipeline(model), special))
