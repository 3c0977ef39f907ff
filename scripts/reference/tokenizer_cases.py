"""Prints what Hugging Face `tokenizers` makes of many texts, for coild's tests to compare with.

Each line is JSON. One with "name" starts a tokenizer, given by "hub" or by "files". The lines after
it have "text" and the "ids" that it encodes to as a prompt, or "ids" and the text that they
are "decoded" to.

    python3 -m scripts.reference.tokenizer_cases > tests/model/tokenizer/tokenizer_cases.jsonl

The large set is too slow for CI. It adds every code point, long words, any files given, and the
whole vocabularies of SmolLM2, Granite and, from llama.cpp's source, of Llama 2, Llama 3 and Qwen2:

    python3 -m scripts.reference.tokenizer_cases --large wiki.test.raw > cases.jsonl
    COILD_TOKENIZER_CASES=cases.jsonl build/model_tests "[reference]"
"""

import argparse
import json
import random
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, pre_tokenizers
from transformers import AutoTokenizer

from scripts.reference import families

GPT2 = "openai-community/gpt2"
ALPHABET = sorted(pre_tokenizers.ByteLevel.alphabet())
CODE_POINTS = [c for c in range(0x110000) if not 0xD800 <= c <= 0xDFFF]

# White space of every kind, characters that only look like it, and letters, numbers and marks from
# each version of Unicode between 14 and 17.
AWKWARD = (
    "\0\t\v\x1c\x1f\x7f\x85\xa0\xad\xb2_\u0301\u0660\u0897\u0cf3\u1680\u180e\u1c89\u2003\u200b"
    "\u200d\u2028\u202f\u203f\u2160\u24b6\u3000\u4e2d\ua7ce\ufeff\ufffd\U00010d40\U00010940"
    "\U00011f04\U00011f50\U0001e290\U0001f431\U0002ebf0\U00031350\U000323b0\U0010ffff"
)
FRAGMENTS = [
    "a", "b", "aa", "ab", "aaa", "the", "The", "1", "23", "'s", "'S", "'t", "'re", "'ve", "'m",
    "'ll", "'d", "'", "!", "?!", "_", "é", "中文", "🐱", "Ж", "١٢", " ", " ", " ", "  ", "\n",
    "\r\n", "\t", "\xa0", "\u3000", "<|endoftext|>", "<|endoftext",
]  # fmt: skip
ENCODER_FRAGMENTS = ["a", "aa", "the", "É", "e\u0301", "İ", "ﬁ", "①", "\ufdfa", "\u200b", " "] * 2
PUBLISHED_ENCODERS = ["sentence-transformers/all-MiniLM-L6-v2", "FacebookAI/xlm-roberta-base"]
SCRIPTS = [
    (0x20, 0x7E), (0x00, 0xFF), (0x100, 0x36F), (0x370, 0x52F), (0x590, 0x6FF), (0x900, 0xEFF),
    (0x2000, 0x218F), (0x3000, 0x30FF), (0x4E00, 0x9FFF), (0xAC00, 0xD7A3), (0x10000, 0x11FFF),
    (0x1F300, 0x1FAFF),
]  # fmt: skip
COMPOSING = (
    "ae<=\u0301\u0323\u0307\u0338\u1100\u1161\u11a8\u11a7\uac00\u212b\u0958\U00011935\U00011930"
)
MERGES = [("a", "a"), ("a", "b"), ("aa", "a"), ("b", "a"), ("aa", "aa"), ("a", "aa"), ("Ġ", "a"),
          ("Ġ", "Ġ"), ("'", "s"), ("a", "Ġ"), ("2", "3"), ("Ã", "©"), ("a", "b")]  # fmt: skip


def emit(line: dict[str, Any]) -> None:
    print(json.dumps(line, separators=(",", ":")))


def added(content: str, *flags: str) -> dict[str, Any]:
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"content": content} | {name: name in flags for name in names}


def vocabulary(merges: list[tuple[str, str]], alphabet: list[str]) -> dict[str, int]:
    tokens = dict.fromkeys([*alphabet, *(a + b for a, b in merges), "<|endoftext|>"])
    return {token: index for index, token in enumerate(tokens)}


def tokenizer_json(
    added_tokens: list[dict[str, Any]],
    merges: list[tuple[str, str]] = MERGES,
    alphabet: list[str] = ALPHABET,
    pre_tokenizer: dict[str, bool] | None = None,
    **model: object,
) -> dict[str, str]:
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    content = {
        # `tokenizers` wants an id here, but numbers the tokens itself.
        "added_tokens": [token | {"id": 0} for token in added_tokens],
        "pre_tokenizer": byte_level | (pre_tokenizer or {}),
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary(merges, alphabet), "merges": merges} | model,
    }
    return {"tokenizer.json": json.dumps(content, separators=(",", ":"), ensure_ascii=False)}


def load(files: dict[str, str]) -> Tokenizer:
    if "tokenizer.json" in files:
        return Tokenizer.from_str(files["tokenizer.json"])
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_text(content, encoding="utf-8")
        tokenizer: Tokenizer = AutoTokenizer.from_pretrained(folder).backend_tokenizer
    return tokenizer


def variants() -> Iterator[tuple[str, dict[str, str], list[str]]]:
    """Yields a name, a tokenizer's files, and the fragments of text that exercise it."""
    flagged = [
        added("<l>", "lstrip"), added("<r>", "rstrip", "special"), added("<w>", "single_word"),
        added("<b>", "lstrip", "rstrip", "normalized"), added("<r>>"), added("a<", "normalized"),
        added("\t\t"), added("é!"), added("中 文"), added("ab", "single_word", "normalized"),
    ]  # fmt: skip
    fragments = [token["content"] for token in flagged] + [" ", "\t", "\u3000", "a", "_"]
    yield "added tokens", tokenizer_json(flagged), fragments * 4
    prefixed = tokenizer_json(flagged[:2], pre_tokenizer={"add_prefix_space": True})
    yield "a prefix space", prefixed, ["<l>", "<r>"] * 4
    few = sorted({*"ab's23ĠÃ©?"})
    yield "whole texts", tokenizer_json([], alphabet=few, pre_tokenizer={"use_regex": False}), []
    yield "an unknown token", tokenizer_json([], alphabet=few, unk_token="?"), []
    yield "fused unknowns", tokenizer_json([], alphabet=few, unk_token="?", fuse_unk=True), []
    config = {
        "tokenizer_class": "GPT2Tokenizer",
        "add_prefix_space": True,
        "pad_token": "<pad>",
        "added_tokens_decoder": {str(len(vocabulary(MERGES, few))): added("<l>", "lstrip")},
    }
    files = {
        "vocab.json": json.dumps(vocabulary(MERGES, few)),
        "merges.txt": "#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in MERGES),
        "tokenizer_config.json": json.dumps(config),
    }
    yield "vocab.json and merges.txt", files, ["<l>", "<pad>"] * 4


def encoder_tokenizers(large: bool) -> Iterator[tuple[str, dict[str, str]]]:
    """Small ones of each kind, and in the large set the published ones too."""
    pieces = ["<unk>", *"abethЖж中é?!'▁", "ab", "aa", "aaa", "the", "▁the", "▁a"]
    scored = [[piece, -1 - index * 7 % 5 / 2] for index, piece in enumerate(pieces)]
    continued = [*pieces, *(f"##{piece}" for piece in pieces)]
    marks = {"type": "Metaspace", "replacement": "▁"}
    contents = {
        "Unigram": {
            "normalizer": {"type": "Strip", "strip_left": True, "strip_right": True},
            "pre_tokenizer": marks,
            "decoder": marks,
            "model": {"type": "Unigram", "unk_id": 0, "vocab": scored},
        },
        "WordPiece": {
            "normalizer": {
                "type": "BertNormalizer",
                "clean_text": True,
                "handle_chinese_chars": True,
                "lowercase": True,
            },
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": False},
            "model": {
                "type": "WordPiece",
                "unk_token": "<unk>",
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 6,
                "vocab": {piece: index for index, piece in enumerate(continued)},
            },
        },
    }
    for name, content in contents.items():
        yield name, {"tokenizer.json": json.dumps(content, ensure_ascii=False)}
    for name in PUBLISHED_ENCODERS if large else []:
        tokenizer = Tokenizer.from_pretrained(name)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        yield name, {"tokenizer.json": tokenizer.to_str()}


def normalisation_probes(rng: random.Random, code_points: list[int], count: int) -> Iterator[str]:
    """Each character alone, decomposed and among marks, then mixtures of those that NFC moves."""
    characters = [chr(c) for c in code_points]
    probes = [f"{c} {unicodedata.normalize('NFD', c)} a\u0345{c}\u0334 가{c}" for c in characters]
    yield from ("\n".join(probes[at : at + 256]) for at in range(0, len(probes), 256))
    yield COMPOSING
    moved = [c for c in characters if unicodedata.combining(c) or unicodedata.decomposition(c)]
    for _ in range(count):
        yield "".join(rng.choice(rng.choice([moved, COMPOSING])) for _ in range(8))


def class_probe(code_points: Iterable[int]) -> tuple[dict[str, str], list[str]]:
    """A tokenizer and texts whose ids show every class of each character.

    "a", "1" and "!" merge with the first byte of whatever shares their word, which is a letter, a
    number, or neither of those nor white space. The added tokens show the classes that flags use.
    """
    characters = [chr(c) for c in code_points]
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    first_bytes = sorted({to_bytes.pre_tokenize_str(c)[0][0][0] for c in characters})
    merges = [(left, right) for left in "a1!" for right in first_bytes]
    files = tokenizer_json([added("<w>", "single_word"), added("<r>", "rstrip")], merges)
    probes = [f"a{c}\n1{c}\n!{c}\n<w>{c}<r>{c}.\n" for c in characters]
    return files, ["".join(probes[at : at + 256]) for at in range(0, len(probes), 256)]


def mixtures(rng: random.Random, count: int, fragments: list[str]) -> Iterator[str]:
    for _ in range(count):
        yield "".join(rng.choices(FRAGMENTS + fragments, k=rng.randint(1, 16)))


def multilingual(rng: random.Random, count: int) -> Iterator[str]:
    for _ in range(count):
        words = []
        for low, high in rng.choices(SCRIPTS, k=rng.randint(1, 8)):
            words += [chr(rng.randint(low, high)) for _ in range(rng.randint(1, 5))]
            words.append(rng.choice([*FRAGMENTS, *AWKWARD]))
        yield "".join(words)


def record(tokenizer: Tokenizer, texts: Iterable[str], rng: random.Random, decodes: int) -> None:
    for text in texts:
        emit({"text": text, "ids": tokenizer.encode(text).ids})
    size = tokenizer.get_vocab_size()
    # The first 256 ids are single bytes and the last are added tokens, or no token at all.
    ranges = [range(size), range(min(size, 256)), range(max(0, size - 12), size + 1)]
    for _ in range(decodes):
        ids = [rng.choice(rng.choice(ranges)) for _ in range(rng.randint(1, 12))]
        decoded = tokenizer.decode(ids, skip_special_tokens=False)
        # One bad fallback byte makes `tokenizers` replace the good ones near it too.
        if not (tokenizer.model.byte_fallback and "\ufffd" in decoded):
            emit({"ids": ids, "decoded": decoded})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--large", nargs="*", type=Path, metavar="FILE")
    files = parser.parse_args().large
    large = files is not None
    count = 20_000 if large else 16
    rng = random.Random(1)

    texts = ["", " ", "The dog", "I'll say it's 1,234.5 — naïve?\n\n  indented \n", AWKWARD]
    texts += [*mixtures(rng, count, []), *multilingual(rng, count // 2)]
    if large:
        texts += [path.read_bytes().decode() for path in files]
        texts += [unit * (2**20 // len(unit.encode())) for unit in ["a", " ", "\n", "1", "!", "中"]]
        texts += ["".join(rng.choices("etaoinshr", k=2**20)), " " * 2**20 + "x"]
    emit({"name": "GPT-2", "hub": GPT2})
    record(Tokenizer.from_pretrained(GPT2), texts, rng, count // 2)

    for name, content, fragments in variants():
        emit({"name": name, "files": content})
        record(load(content), ["", *mixtures(rng, count, fragments)], rng, count // 4)

    for name, content in families.small_tokenizers():
        emit({"name": name, "files": content})
        samples = [
            *texts[:4],
            *mixtures(rng, count // 2, families.FRAGMENTS),
            *multilingual(rng, count // 8),
        ]
        record(load(content), samples, rng, count // 4)

    if large:
        for name in ["SmolLM2", "Granite", "Llama 2", "Llama 3", "Qwen2"]:
            content = families.whole_tokenizer(name)
            emit({"name": name, "files": content})
            record(
                load(content),
                [*texts, *mixtures(rng, count // 4, families.FRAGMENTS)],
                rng,
                count // 2,
            )

    code_points = CODE_POINTS if large else [ord(c) for c in AWKWARD + COMPOSING]
    content, texts = class_probe(code_points)
    emit({"name": "character classes", "files": content})
    record(load(content), texts, rng, 0)

    content = families.amended(content, pre_tokenizer=families.DIGITS_THEN_BYTES)
    emit({"name": "digits", "files": content})
    record(load(content), [*texts, "!\U00011de0!\U00016ff4"], rng, 0)

    content = families.amended(tokenizer_json([]), normalizer={"type": "NFC"})
    emit({"name": "NFC", "files": content})
    record(load(content), normalisation_probes(rng, code_points, count), rng, 0)

    for name, content in encoder_tokenizers(large):
        emit({"name": name, "files": content})
        samples = [*mixtures(rng, count, ENCODER_FRAGMENTS), *multilingual(rng, count // 4)]
        record(load(content), ["", *samples], rng, 0)


if __name__ == "__main__":
    main()
