"""Hugging Face folders with seeded random weights in the shapes of published models. It runs in the
peers' Python. The vocabularies are those that llama.cpp keeps for its tests."""

from pathlib import Path
from typing import Any

import torch
import transformers
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from scripts.bench import work
from scripts.reference.families import llama_cpp_fields

QWEN_TOKENS = 151_646


def config_of(model: str) -> Any:
    if model == "medium":
        sizes = {"n_embd": 1024, "n_layer": 24, "n_head": 16}
        return transformers.GPT2Config.from_pretrained(work.MODELS["gpt2"], **sizes)
    shared = {"tie_word_embeddings": True, "bos_token_id": 1, "eos_token_id": 2}
    if model == "qwen":
        return transformers.Qwen2Config(
            hidden_size=896,
            intermediate_size=4864,
            num_hidden_layers=24,
            num_attention_heads=14,
            num_key_value_heads=2,
            rope_theta=1e6,
            **shared,
        )
    if model == "qwen3.5":
        return transformers.Qwen3_5TextConfig(
            hidden_size=1024,
            intermediate_size=3584,
            num_hidden_layers=24,
            num_attention_heads=8,
            num_key_value_heads=2,
            head_dim=256,
            linear_num_key_heads=16,
            linear_num_value_heads=16,
            vocab_size=248_320,
            max_position_embeddings=262_144,
            **shared,
        )
    return transformers.Gemma3TextConfig(
        hidden_size=640,
        intermediate_size=2048,
        num_hidden_layers=18,
        num_attention_heads=4,
        num_key_value_heads=1,
        sliding_window=512,
        vocab_size=262_144,
        max_position_embeddings=32_768,
        **shared,
    )


def write_qwen_tokenizer(folder: Path) -> None:
    fields = llama_cpp_fields("qwen2")
    tokens = fields["tokens"].contents()[:QWEN_TOKENS]
    transformers.Qwen2Tokenizer(
        vocab={token: number for number, token in enumerate(tokens)},
        merges=[tuple(merge.split(" ")) for merge in fields["merges"].contents()],
    ).save_pretrained(folder)


def write_gemma_tokenizer(folder: Path) -> None:
    fields, model = llama_cpp_fields("gemma-4"), ModelProto()
    model.trainer_spec.model_type = model.trainer_spec.BPE
    model.trainer_spec.byte_fallback = True
    pieces = zip(fields["tokens"].contents(), fields["token_type"].contents(), strict=True)
    for number, (piece, kind) in enumerate(pieces):
        own = ModelProto.SentencePiece.UNKNOWN if piece == "<unk>" else kind
        model.pieces.add(piece=piece, score=-number, type=own)
    (folder / "tokenizer.model").write_bytes(model.SerializeToString())


def write_random(model: str, folder: Path) -> None:
    torch.manual_seed(1)
    network = transformers.AutoModelForCausalLM.from_config(config_of(model))
    network.to(torch.bfloat16 if model in work.FAMILIES else torch.float32).save_pretrained(folder)
    if model == "medium":
        transformers.AutoTokenizer.from_pretrained(work.MODELS["gpt2"]).save_pretrained(folder)
    elif model == "gemma3":
        write_gemma_tokenizer(folder)
    else:
        write_qwen_tokenizer(folder)
