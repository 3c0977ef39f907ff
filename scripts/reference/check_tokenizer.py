"""Runs llama.cpp's tokenizer cases through coild's `tokenize` op.

Example: python3 -m scripts.reference.check_tokenizer ggml-vocab-gpt-2.gguf.{inp,out}
"""

import argparse
from pathlib import Path

from scripts.bench.daemon import Daemon

END_OF_CASE = "\n__ggml_vocab_test__\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="the .inp file")
    parser.add_argument("ids", type=Path, help="the .out file, with a line for each case")
    parser.add_argument("--model", default="openai-community/gpt2")
    options = parser.parse_args()

    # Reading bytes keeps any carriage return in a case as it is.
    texts = options.texts.read_bytes().decode().split(END_OF_CASE)[:-1]
    wanted = [list(map(int, line.split())) for line in options.ids.read_text().splitlines()]
    if not texts or len(texts) != len(wanted):
        parser.error(f"{len(texts)} cases do not match {len(wanted)} lines of ids")

    passed = 0
    with Daemon(options.model) as daemon:
        for text, ids in zip(texts, wanted, strict=True):
            tokens = daemon.request("tokenize", text=text)["tokens"]
            if tokens == ids:
                passed += 1
            else:
                print(f"{text!r} gave {tokens}, not {ids}.")
    print(f"{passed} of {len(texts)} cases pass.")
    raise SystemExit(passed != len(texts))


if __name__ == "__main__":
    main()
