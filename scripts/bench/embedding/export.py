"""Exports MiniLM for ONNX Runtime: plain and with its fused operators, each at f32 and at 8 bits.

It runs in the peers' Python. Usage: export CHECKPOINT FOLDER
"""

import sys
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from transformers import AutoModel

INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


def main() -> None:
    checkpoint, folder = map(Path, sys.argv[1:])
    folder.mkdir()
    model = AutoModel.from_pretrained(
        checkpoint, attn_implementation="eager", add_pooling_layer=False
    )
    example = {name: torch.ones(2, 9, dtype=torch.int64) for name in INPUTS}
    example["attention_mask"][0, -1] = 0
    torch.onnx.export(
        model.eval(),
        (),
        folder / "f32-plain.onnx",
        kwargs=example,
        input_names=INPUTS,
        dynamic_shapes={name: {0: "batch", 1: "length"} for name in INPUTS},
        external_data=False,
    )
    fused = optimize_model(
        str(folder / "f32-plain.onnx"),
        "bert",
        model.config.num_attention_heads,
        model.config.hidden_size,
    )
    print(fused.get_fused_operator_statistics())
    fused.save_model_to_file(str(folder / "f32-fused.onnx"))
    for form in ("plain", "fused"):
        source = onnx.load(folder / f"f32-{form}.onnx")
        del source.graph.value_info[
            :
        ]  # The quantiser transposes matrices, and then trips on these.
        quantize_dynamic(
            source,
            folder / f"q8-{form}.onnx",
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )


if __name__ == "__main__":
    main()
