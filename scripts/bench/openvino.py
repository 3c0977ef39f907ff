"""OpenVINO GenAI as a benchmark engine. It is a library, so a worker process holds it."""

import json

from scripts.bench import work
from scripts.bench.engine import Conditions, Prompt, Spec, expect
from scripts.bench.process import Process


class OpenVino(Process):
    """The spec's weights are int8 or int4, and its flags are properties written as NAME:VALUE."""

    def __init__(self, spec: Spec, conditions: Conditions) -> None:
        super().__init__()
        variables = spec.variables() | work.NO_TELEMETRY
        if conditions.avx2:
            # With only oneDNN held back, OpenVINO asks it for kernels that it no longer has.
            variables |= {"ONEDNN_MAX_CPU_ISA": "AVX2", "OV_CPU_MAX_ISA": "AVX2"}
        self.start(
            [
                *(work.require(work.OPENVINO_PYTHON), "-m", "scripts.bench.openvino_worker"),
                work.require(work.openvino(conditions.model, spec.weights)),
                *(f"INFERENCE_NUM_THREADS:{conditions.threads}", *spec.flags()),
            ],
            variables,
            piped=True,
        )

    def pass_seconds(self, prompt: Prompt, tokens: int) -> tuple[float, float]:
        first, rest, count = json.loads(self.ask(json.dumps([prompt, tokens])))
        expect("OpenVINO's new tokens", count, tokens)
        return float(first), float(rest)

    def generate_seconds(self, prompts: list[Prompt], tokens: int) -> float:
        (prompt,) = prompts
        return sum(self.pass_seconds(prompt, tokens))
