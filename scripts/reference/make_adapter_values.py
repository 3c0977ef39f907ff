"""Writes what peft computes at f32 with the tiny adapters to tests/reference/adapters.json.

It needs the packages in requirements.txt: python3 -m scripts.reference.make_adapter_values
"""

import json
import random
import tempfile
from pathlib import Path

import peft
import torch

from scripts.reference.make_family_values import load, write
from scripts.reference.make_values import one_case_a_line, scored
from tests.harness.tiny_model import END, TinyModel, write_tensors
from tests.reference.tiny_adapters import ADAPTERS, lora_tensors, write_adapter_config
from tests.reference.tiny_families import config_of, tensor_shapes, write_family

SCORED_TOKENS = 40


def main() -> None:
    torch.set_grad_enabled(False)
    tokens = random.Random(1).choices(range(END), k=SCORED_TOKENS)
    cases = []
    for family, adapters in ADAPTERS.items():
        for name, options in adapters.items():
            with tempfile.TemporaryDirectory() as temporary:
                folder = TinyModel().write(Path(temporary))
                shapes = {key: values.shape for key, values in TinyModel().weights.items()}
                if family != "gpt2":
                    write_family(family, folder)
                    shapes = tensor_shapes(config_of(family))
                file = write_adapter_config(folder / "adapter", options)
                write_tensors(file, lora_tensors(options, shapes))
                model = peft.PeftModel.from_pretrained(load(folder), file.parent)
                logprobs = scored(model, tokens)["logprobs"]
                cases.append({"family": family, "adapter": name, "logprobs": logprobs})
    versions = json.dumps(peft.__version__)
    write("adapters.json", peft=versions, tokens=json.dumps(tokens), scores=one_case_a_line(cases))


if __name__ == "__main__":
    main()
