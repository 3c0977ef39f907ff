"""Tiny encoders with seeded random weights, and a WordPiece tokenizer of letters."""

import json
import string
from pathlib import Path
from typing import Any

import numpy as np

WIDTH, INNER, POSITIONS = 48, 80, 402
CLASSES = {
    "bert": ("BertModel", ""),
    "bert-scorer": ("BertForSequenceClassification", "bert."),
    "xlm-roberta": ("XLMRobertaModel", ""),
    "xlm-roberta-scorer": ("XLMRobertaForSequenceClassification", "roberta."),
}
TOKENS = [
    "[UNK]",
    "[PAD]",
    "[CLS]",
    "[SEP]",
    *(lead + letter for lead in ("", "##") for letter in string.ascii_lowercase),
]
GGUF_NAMES = {
    "embeddings.word_embeddings": "token_embd",
    "embeddings.position_embeddings": "position_embd",
    "embeddings.token_type_embeddings": "token_types",
    "embeddings.LayerNorm": "token_embd_norm",
    "encoder.layer": "blk",
    **{f"attention.self.{part}": f"attn_{part[0]}" for part in ("query", "key", "value")},
    "attention.output.dense": "attn_output",
    "attention.output.LayerNorm": "attn_output_norm",
    "intermediate.dense": "ffn_up",
    "output.dense": "ffn_down",
    "output.LayerNorm": "layer_output_norm",
    "pooler.dense": "cls",
    "classifier": "cls.output",
}
QUERY = "who barks"
# The last has more tokens than one range of attention.
TEXTS = ["", "a", "the dog barks at night", "pack my box with five dozen liquor jugs " * 10]


def tokenizer_json(is_bert: bool) -> dict[str, Any]:
    return {
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {
            "type": "BertProcessing" if is_bert else "RobertaProcessing",
            "cls": ["[CLS]", 2],
            "sep": ["[SEP]", 3],
            **({} if is_bert else {"trim_offsets": False, "add_prefix_space": False}),
        },
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": False},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: index for index, token in enumerate(TOKENS)},
        },
    }


def begin_encoder(name: str, folder: Path, seed: int = 1) -> tuple[dict[str, Any], dict[str, Any]]:
    """Writes the tokenizer, and gives the config and the tensors for `write_model`."""
    (model_class, root), is_bert = CLASSES[name], name.startswith("bert")
    config: dict[str, Any] = {
        "model_type": name.removesuffix("-scorer"),
        "architectures": [model_class],
        "num_hidden_layers": 2,
        "hidden_size": WIDTH,
        "num_attention_heads": 4,
        "intermediate_size": INNER,
        "max_position_embeddings": POSITIONS,
        "vocab_size": len(TOKENS),
        "type_vocab_size": 2 if is_bert else 1,
        "pad_token_id": 1,
        "id2label": {"0": "score"},
    }
    random = np.random.RandomState(seed)
    tensors = {}

    def add(module: str, *shape: int, bias: bool = True) -> None:
        mean, deviation = (1, 0.2) if len(shape) == 1 else (0, 1.5 / shape[-1] ** 0.5)
        tensors[f"{module}.weight"] = random.normal(mean, deviation, shape).astype("<f4")
        if bias:
            tensors[f"{module}.bias"] = random.normal(0, 0.2, shape[0]).astype("<f4")

    for table, rows in [
        ("word", len(TOKENS)),
        ("position", POSITIONS),
        ("token_type", config["type_vocab_size"]),
    ]:
        add(f"{root}embeddings.{table}_embeddings", rows, WIDTH, bias=False)
    add(f"{root}embeddings.LayerNorm", WIDTH)
    for layer in (f"{root}encoder.layer.{index}" for index in range(2)):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            add(f"{layer}.attention.{part}", WIDTH, WIDTH)
        add(f"{layer}.attention.output.LayerNorm", WIDTH)
        add(f"{layer}.intermediate.dense", INNER, WIDTH)
        add(f"{layer}.output.dense", WIDTH, INNER)
        add(f"{layer}.output.LayerNorm", WIDTH)
    if root:
        add("bert.pooler.dense" if is_bert else "classifier.dense", WIDTH, WIDTH)
        add("classifier" if is_bert else "classifier.out_proj", 1, WIDTH)

    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer_json(is_bert)))
    return config, tensors


def as_gguf(
    config: dict[str, Any], tensors: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The metadata and the tensors in the layout of llama.cpp's converter."""
    first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
    converted = {}
    for published, values in tensors.items():
        name = published.removeprefix("bert.")
        for old, new in GGUF_NAMES.items():
            name = name.replace(old, new)
        converted[name] = values[first_position:] if "position" in name else values
    marked = [text[2:] if text.startswith("##") else "\u2581" + text for text in TOKENS[4:]]
    return {
        "general.architecture": "bert",
        "bert.block_count": config["num_hidden_layers"],
        "bert.context_length": POSITIONS - first_position,
        "bert.embedding_length": WIDTH,
        "bert.feed_forward_length": INNER,
        "bert.attention.head_count": config["num_attention_heads"],
        "bert.attention.layer_norm_epsilon": 1e-12,
        "bert.attention.causal": 0,
        "tokenizer.ggml.model": "bert",
        "tokenizer.ggml.tokens": TOKENS[:4] + marked,
        "tokenizer.ggml.token_type": [3] * 4 + [1] * len(marked),
        "tokenizer.ggml.unknown_token_id": 0,
        "tokenizer.ggml.bos_token_id": 2,
        "tokenizer.ggml.seperator_token_id": 3,
    }, converted
