"""Keeps MiniLM loaded in ONNX Runtime or in sentence-transformers. It runs in the peers' Python.

Usage: worker LIBRARY FILE THREADS. For ONNX Runtime, FILE is one of export.py's files,
and for sentence-transformers it is f32 or int8. A line of input is [texts, batch size], and the
answer is [seconds, vectors].
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
import torch
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer

from scripts.bench import work

Embed = Callable[[list[str], int], Any]
NAME = work.GGUF_MODELS[work.EMBEDDER]


def with_onnx_runtime(file: str, threads: int) -> Embed:
    """Like sentence-transformers, it sorts the texts by length, so that little is padding."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(work.ONNX / f"{file}.onnx", options)
    tokenizer = Tokenizer.from_pretrained(NAME)
    tokenizer.no_padding()
    tokenizer.no_truncation()

    def embed(texts: list[str], batch_size: int) -> Any:
        tokens = [each.ids for each in tokenizer.encode_batch_fast(texts)]
        order = np.argsort([len(each) for each in tokens])
        sums = []
        for first in range(0, len(order), batch_size):
            batch = [tokens[index] for index in order[first : first + batch_size]]
            ids = np.array([each + [0] * (len(batch[-1]) - len(each)) for each in batch])
            mask = (ids != 0).astype(np.int64)
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            states = session.run(None, inputs)[0]
            sums.append((mask[:, None, :].astype(np.float32) @ states)[:, 0])
        vectors = np.concatenate(sums)[np.argsort(order)]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    return embed


def with_sentence_transformers(weights: str, threads: int) -> Embed:
    torch.set_num_threads(threads)
    model = SentenceTransformer(NAME, device="cpu")
    if weights == "int8":
        model = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear})
    return lambda texts, batch_size: model.encode(texts, batch_size=batch_size)


def main() -> None:
    library, file, threads = sys.argv[1:]
    load = with_onnx_runtime if library == "onnxruntime" else with_sentence_transformers
    embed = load(file, int(threads))
    for line in sys.stdin:
        texts, batch_size = json.loads(line)
        start = time.perf_counter()
        vectors = embed(texts, batch_size)
        print(json.dumps([time.perf_counter() - start, vectors.tolist()]), flush=True)


if __name__ == "__main__":
    main()
