#!/usr/bin/env python3
"""Prints model/tokenizer/unicode_additions.h.

PCRE2 10.40 to 10.42 know Unicode 14, and Hugging Face `tokenizers` knows a later version. This asks
`tokenizers` about each code point that Unicode 14 leaves unassigned. It needs Python 3.11, whose
unicodedata is that of Unicode 14.
"""

import sys
import textwrap
import unicodedata
from collections.abc import Callable

import tokenizers
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers


def in_class(name: str) -> Callable[[str], bool]:
    remover = pre_tokenizers.Split(Regex(name), "removed")
    return lambda character: not remover.pre_tokenize_str(character)


def in_word() -> Callable[[str], bool]:
    """A single-word token is not found next to a word character."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.add_tokens([AddedToken("x", single_word=True)])
    return lambda character: not tokenizer.encode("x" + character).ids


def unknown_to_nfc() -> list[int]:
    """The normalizer has older tables, so it neither reorders nor composes some later marks."""
    decompose = normalizers.NFD().normalize_str
    samples = {
        ord(c): f"\u0345{c}\u0334"
        for c in map(chr, range(0x110000))
        if unicodedata.combining(c) or not unicodedata.is_normalized("NFD", c)
    }
    return [c for c, s in samples.items() if decompose(s) != unicodedata.normalize("NFD", s)]


def bert_classes() -> dict[str, list[int]]:
    """BERT's steps have tables that are older still, so their classes are given whole."""
    clean = normalizers.BertNormalizer(True, False, False, False).normalize_str
    strip = normalizers.BertNormalizer(False, False, True, False).normalize_str
    cut = pre_tokenizers.BertPreTokenizer().pre_tokenize_str
    characters = [chr(c) for c in range(0x110000) if not 0xD800 <= c <= 0xDFFF]
    return {
        "bert_controls": [ord(c) for c in characters if not clean(c)],
        "bert_accents": [ord(c) for c in characters if not strip(c)],
        "bert_punctuation": [ord(c) for c in characters if len(cut(f"a{c}a")) == 3],
    }


def constant(name: str, code_points: list[int]) -> str:
    ranges: list[list[int]] = []
    for code_point in code_points:
        if ranges and ranges[-1][1] == code_point - 1:
            ranges[-1][1] = code_point
        else:
            ranges.append([code_point, code_point])
    members = (f"\\x{{{a:X}}}" + (f"-\\x{{{b:X}}}" if b > a else "") for a, b in ranges)
    lines = textwrap.wrap(" ".join(members), 94, break_on_hyphens=False)
    body = "\n".join(f'    R"({line.replace(" ", "")})"' for line in lines)
    return f"inline constexpr std::string_view {name} =\n{body};\n"


def main() -> None:
    if unicodedata.unidata_version != "14.0.0":
        sys.exit(f"This Python has Unicode {unicodedata.unidata_version}; use Python 3.11.")
    unassigned = [c for c in range(0x110000) if unicodedata.category(chr(c)) == "Cn"]
    print(
        "// The characters that Hugging Face `tokenizers` has in each class and Unicode 14 lacks."
    )
    print(
        f"// Made by scripts/reference/tokenizer_unicode.py with version {tokenizers.__version__}."
    )
    print("#pragma once\n\n#include <string_view>\n\nnamespace coild::model {\n")
    for name, belongs in [
        ("added_letters", in_class(r"\p{L}")),
        ("added_numbers", in_class(r"\p{N}")),
        ("added_capitals", in_class(r"\p{Lu}")),
        ("added_small_letters", in_class(r"\p{Ll}")),
        ("added_modifiers", in_class(r"\p{Lm}")),
        ("added_caseless", in_class(r"\p{Lo}")),
        ("added_marks", in_class(r"\p{M}")),
        ("added_word", in_word()),
    ]:
        print(constant(name, [c for c in unassigned if belongs(chr(c))]))
    print("// These are in Unicode 14, but the tables of its normalizers lack them.")
    print(constant("unknown_to_nfc", unknown_to_nfc()))
    print("// All that BERT's normalizer drops, and all that its pre-tokenizer cuts off.")
    for name, code_points in bert_classes().items():
        print(constant(name, code_points))
    print("}  // namespace coild::model")


if __name__ == "__main__":
    main()
