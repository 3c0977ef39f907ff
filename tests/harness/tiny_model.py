"""A tiny random GPT-2, with a NumPy forward pass to take expected values from."""

import json
import shutil
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

CONTEXT = 1024
WIDTH = 32
HEADS = 2
LAYERS = 2
MERGES = [(b"a", b"b"), (b"ab", b"c"), (b" ", b"a")]
# A token below 256 is the byte of that value.
PIECES = [bytes([byte]) for byte in range(256)] + [left + right for left, right in MERGES]
END = len(PIECES)
VOCABULARY = END + 1
OUTPUT_ROWS = VOCABULARY + 28  # The spare rows have no token.
# The tokens of `with_sentencepiece` that are no bytes. Its start token has the id END.
SPACE, LETTER, WORD = 256, 257, 258
START = "<s>"
# A logit_bias under which a random model soon ends the strings, lists and objects that it begins.
BRIEF = {str(ord('"')): 3.5, str(ord(",")): 1, str(ord("]")): 2, str(ord("}")): 2}


def spell(piece: bytes) -> str:
    """Byte-level BPE files write each byte as a printable character."""
    plain = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = [byte for byte in range(256) if byte not in plain]
    return "".join(chr(byte if byte in plain else 256 + others.index(byte)) for byte in piece)


def decode(tokens: Sequence[int]) -> str:
    """The text of generated tokens, to which the end token adds nothing."""
    return b"".join(PIECES[token] for token in tokens if token != END).decode(errors="replace")


def only(*tokens: int) -> dict[str, float]:
    """A logit_bias that leaves no other token a chance."""
    return {str(token): 100 for token in tokens}


def write_tensors(path: Path, tensors: dict[str, Array]) -> Path:
    header, data = {}, b""
    for name, values in tensors.items():
        start = len(data)
        data += values.astype("<f4").tobytes()
        header[name] = {"dtype": "F32", "shape": values.shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
    return path


def with_sentencepiece(model: Path, folder: Path, letter: str) -> Path:
    """A copy of `model` with a tokenizer like Llama 2's, whose only word is `letter`."""
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)}
    vocabulary |= {"▁": SPACE, letter: LETTER, "▁" + letter: WORD, START: END}
    strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
    tokenizer = {
        "added_tokens": [{"id": END, "content": START, "special": True, "normalized": False}],
        "normalizer": {
            "type": "Sequence",
            "normalizers": [
                {"type": "Prepend", "prepend": "▁"},
                {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
            ],
        },
        "model": {
            "type": "BPE",
            "byte_fallback": True,
            "vocab": vocabulary,
            "merges": [f"▁ {letter}"],
        },
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [{"SpecialToken": {"id": START}}, {"Sequence": {"id": "A"}}],
            "special_tokens": {START: {"id": START, "ids": [END], "tokens": [START]}},
        },
        "decoder": {
            "type": "Sequence",
            "decoders": [
                {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
                {"type": "ByteFallback"},
                {"type": "Fuse"},
                strip,
            ],
        },
    }
    shutil.copytree(model, folder)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


class TinyModel:
    def __init__(self, seed: int = 1) -> None:
        shapes: dict[str, tuple[int, ...]] = {
            "wte.weight": (OUTPUT_ROWS, WIDTH),
            "wpe.weight": (CONTEXT, WIDTH),
            "lm_head.weight": (OUTPUT_ROWS, WIDTH),
            "ln_f.weight": (WIDTH,),
            "ln_f.bias": (WIDTH,),
        }
        steps: dict[str, tuple[int, ...]] = {
            "ln_1": (WIDTH,),
            "attn.c_attn": (WIDTH, 3 * WIDTH),
            "attn.c_proj": (WIDTH, WIDTH),
            "ln_2": (WIDTH,),
            "mlp.c_fc": (WIDTH, 4 * WIDTH),
            "mlp.c_proj": (4 * WIDTH, WIDTH),
        }
        for layer in range(LAYERS):
            for step, shape in steps.items():
                shapes[f"h.{layer}.{step}.weight"] = shape
                shapes[f"h.{layer}.{step}.bias"] = shape[-1:]
        random = np.random.default_rng(seed)
        self.weights: dict[str, Array] = {}
        for name, shape in shapes.items():
            is_gain = "ln_" in name and name.endswith("weight")
            values = random.normal(1 if is_gain else 0, 0.2, shape)
            self.weights[name] = values.astype(np.float32).astype(np.float64)

    def write(self, folder: Path) -> Path:
        config = {
            "model_type": "gpt2",
            "n_layer": LAYERS,
            "n_embd": WIDTH,
            "n_head": HEADS,
            "n_positions": CONTEXT,
            "vocab_size": OUTPUT_ROWS,
            "tie_word_embeddings": False,
            "bos_token_id": END,
            "eos_token_id": END,
        }
        vocabulary = {spell(piece): token for token, piece in enumerate(PIECES)}
        merges = "".join(f"{spell(left)} {spell(right)}\n" for left, right in MERGES)
        (folder / "config.json").write_text(json.dumps(config))
        (folder / "vocab.json").write_text(json.dumps(vocabulary | {"<|endoftext|>": END}))
        (folder / "merges.txt").write_text("#version: 0.2\n" + merges, encoding="utf-8")

        write_tensors(folder / "model.safetensors", self.weights)
        return folder

    def logits(self, tokens: Sequence[int]) -> Array:
        """Row i is about the token after tokens[i]."""
        return self.hidden(tokens) @ self.weights["lm_head.weight"].T

    def hidden(self, tokens: Sequence[int]) -> Array:
        """Each token's state after the final norm."""
        count = len(tokens)
        x = self.weights["wte.weight"][list(tokens)] + self.weights["wpe.weight"][:count]
        future = np.triu(np.full((count, count), -np.inf), 1)
        for layer in range(LAYERS):
            at = f"h.{layer}."
            qkv = self._linear(self._norm(x, at + "ln_1"), at + "attn.c_attn")
            q, k, v = qkv.reshape(count, 3, HEADS, -1).transpose(1, 2, 0, 3)
            scores = q @ k.transpose(0, 2, 1) / np.sqrt(WIDTH / HEADS) + future
            mixed = (np.exp(log_softmax(scores)) @ v).transpose(1, 0, 2).reshape(count, WIDTH)
            x = x + self._linear(mixed, at + "attn.c_proj")
            up = self._linear(self._norm(x, at + "ln_2"), at + "mlp.c_fc")
            gelu = 0.5 * up * (1 + np.tanh(np.sqrt(2 / np.pi) * (up + 0.044715 * up**3)))
            x = x + self._linear(gelu, at + "mlp.c_proj")
        return self._norm(x, "ln_f")

    def logprobs(self, tokens: Sequence[int]) -> Array:
        return log_softmax(self.logits(tokens))

    def score(self, tokens: Sequence[int]) -> list[float]:
        """The log-probability of each token but the first."""
        rows = self.logprobs(tokens)
        return [float(rows[i, token]) for i, token in enumerate(tokens[1:])]

    def _linear(self, x: Array, name: str) -> Array:
        return x @ self.weights[name + ".weight"] + self.weights[name + ".bias"]

    def _norm(self, x: Array, name: str) -> Array:
        scaled: Array = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return scaled * self.weights[name + ".weight"] + self.weights[name + ".bias"]


def write_script(path: Path, start: int, tokens: Sequence[int]) -> Path:
    """An update with which the likeliest reply to any prompt of `start` tokens is `tokens`."""
    weights = {name: np.zeros_like(values) for name, values in TinyModel().weights.items()}
    rows = np.random.default_rng(0).normal(size=(OUTPUT_ROWS, WIDTH))
    rows -= rows.mean(-1, keepdims=True)
    weights["lm_head.weight"] = rows / rows.std(-1, keepdims=True)
    weights["wpe.weight"][start - 1 : start - 1 + len(tokens)] = rows[list(tokens)]
    weights["ln_f.weight"] += 1
    return write_tensors(path, weights)


def log_softmax(x: Array) -> Array:
    shifted = x - x.max(-1, keepdims=True)
    result: Array = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
    return result
