"""Prints two random blocks of each GGUF type, and the values that llama.cpp's `gguf` finds in them.

python3 -m scripts.reference.block_cases > tests/model/gguf/block_cases.jsonl
"""

import gguf
import numpy as np

from scripts.reference.tokenizer_cases import emit

TYPES = ["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K"]
TYPES += ["Q2_K", "Q3_K", "IQ4_NL", "IQ4_XS", "MXFP4"]


def main() -> None:
    rng = np.random.default_rng(1)
    for name in TYPES:
        kind = gguf.GGMLQuantizationType[name]
        while True:
            blocks = rng.integers(0, 256, 2 * gguf.GGML_QUANT_SIZES[kind][1], dtype=np.uint8)
            with np.errstate(all="ignore"):
                values = gguf.dequantize(blocks, kind).flatten()
            if np.isfinite(values).all():
                break
        emit(
            {
                "name": name,
                "type": int(kind),
                "blocks": blocks.tobytes().hex(),
                "values": values.astype("<f4").tobytes().hex(),
            }
        )


if __name__ == "__main__":
    main()
