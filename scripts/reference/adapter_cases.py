"""Prints what `peft` saves for some LoRA adapters, and the weights that it merges them into.

Each line is JSON: a tiny model's "config", the "shapes" of its tensors, which are filled by a
formula, the "adapter_config" and "adapter" tensors as saved, and the "merged" tensors that changed.

    python3 -m scripts.reference.adapter_cases > tests/model/update/adapter_cases.jsonl
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, GPT2Config, LlamaConfig, PretrainedConfig

from scripts.reference.tokenizer_cases import emit

SHARED: dict[str, Any] = {"vocab_size": 270, "bos_token_id": 269, "eos_token_id": 269}
GPT2 = GPT2Config(n_layer=2, n_embd=4, n_head=2, n_inner=6, n_positions=8, **SHARED)
LLAMA = LlamaConfig(
    num_hidden_layers=2,
    hidden_size=4,
    num_attention_heads=2,
    num_key_value_heads=1,
    intermediate_size=6,
    **SHARED,
)


def rounded(tensor: torch.Tensor) -> dict[str, Any]:
    return {"shape": list(tensor.shape), "values": [round(x, 6) for x in tensor.flatten().tolist()]}


def record(config: PretrainedConfig, **options: Any) -> None:
    model = AutoModelForCausalLM.from_config(config)
    for tensor in model.parameters():
        tensor.data = ((torch.arange(tensor.numel()) * 7 % 23 - 11) / 16).reshape(tensor.shape)
    before = {name: tensor.clone() for name, tensor in model.named_parameters()}

    adapted = get_peft_model(model, LoraConfig(**options))
    for name, tensor in adapted.named_parameters():
        if "lora_" in name:
            tensor.data = torch.randint(-8, 9, tensor.shape) / 8
    with tempfile.TemporaryDirectory() as folder:
        adapted.save_pretrained(folder)
        saved_config = json.loads(Path(folder, "adapter_config.json").read_bytes())
        saved = load_file(Path(folder, "adapter_model.safetensors"))
        after = dict(adapted.merge_and_unload().named_parameters())
        emit(
            {
                "config": json.dumps(json.loads(config.to_json_string())),
                "shapes": {name: list(tensor.shape) for name, tensor in before.items()},
                "adapter_config": json.dumps(saved_config),
                "adapter": {name: rounded(tensor) for name, tensor in saved.items()},
                "merged": {
                    n: rounded(t) for n, t in after.items() if not torch.equal(t, before[n])
                },
            }
        )


def main() -> None:
    torch.manual_seed(1)
    record(GPT2, r=2, lora_alpha=3, target_modules=["c_attn", "c_proj"], fan_in_fan_out=True)
    record(
        GPT2,
        r=3,
        target_modules=["attn.c_proj"],
        use_rslora=True,
        layers_to_transform=[1],
        layers_pattern="h",
    )
    record(
        LLAMA,
        r=2,
        lora_alpha=4,
        target_modules=["q_proj", "v_proj", "down_proj"],
        rank_pattern={"layers.1.self_attn.v_proj": 3, "proj": 4, "v_proj": 1},
        alpha_pattern={r"^model\.layers\.0\..*q_proj": 0.5, "down_proj": 16},
    )


if __name__ == "__main__":
    main()
