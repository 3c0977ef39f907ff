"""LoRA adapters with seeded random weights for the tiny models."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ALL_LINEAR = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
# For each family, the options of its adapters. Those of one family are served together.
ADAPTERS: dict[str, dict[str, dict[str, Any]]] = {
    "llama3": {
        "all": {"r": 5, "lora_alpha": 8, "target_modules": ALL_LINEAR},
        "some": {
            "r": 2,
            "lora_alpha": 3,
            "use_rslora": True,
            "target_modules": ["q_proj", "v_proj", "up_proj", "lm_head"],
            "rank_pattern": {"v_proj": 9},
        },
    },
    "phi3": {"all": {"r": 4, "lora_alpha": 4, "target_modules": ["qkv_proj", "gate_up_proj"]}},
    "granite": {"all": {"r": 3, "lora_alpha": 6, "target_modules": [*ALL_LINEAR, "lm_head"]}},
    "gpt2": {"all": {"r": 4, "lora_alpha": 4, "target_modules": ["c_attn", "c_fc", "c_proj"]}},
}


def lora_tensors(
    options: dict[str, Any], shapes: dict[str, tuple[int, ...]]
) -> dict[str, NDArray[Any]]:
    """`shapes` are those of the model's own tensors."""
    random = np.random.RandomState(options["r"])
    if "model.embed_tokens.weight" in shapes:
        shapes = shapes | {"lm_head.weight": shapes["model.embed_tokens.weight"]}
    tensors = {}
    for name, shape in shapes.items():
        module = name.removesuffix(".weight")
        kind = module.rpartition(".")[2]
        if kind not in options["target_modules"]:
            continue
        is_gpt2 = module.startswith("h.")
        outputs, inputs = shape[::-1] if is_gpt2 else shape
        rank = options.get("rank_pattern", {}).get(kind, options["r"])
        stem = "base_model.model." + ("transformer." if is_gpt2 else "") + module
        tensors[stem + ".lora_A.weight"] = random.normal(0, inputs**-0.5, (rank, inputs))
        tensors[stem + ".lora_B.weight"] = random.normal(0, 0.2, (outputs, rank))
    return {name: values.astype("<f4") for name, values in tensors.items()}


def write_adapter_config(folder: Path, options: dict[str, Any]) -> Path:
    """Returns the file that the tensors belong in."""
    folder.mkdir()
    (folder / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA"} | options))
    return folder / "adapter_model.safetensors"
