"""CTranslate2 as a benchmark engine. It is a library, so a worker process holds it."""

import json

from scripts.bench import work
from scripts.bench.engine import Conditions, Prompt, Spec, expect
from scripts.bench.process import Process

AVX2_ONLY = {
    "CT2_FORCE_CPU_ISA": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


class CTranslate(Process):
    def __init__(self, spec: Spec, conditions: Conditions) -> None:
        super().__init__()
        self._model = work.require(work.ctranslate2(conditions.model, spec.weights))
        self.start(
            [
                *(work.require(work.PYTHON), "-m", "scripts.bench.ctranslate_worker", self._model),
                *(work.CTRANSLATE2_TYPES[spec.weights], str(conditions.threads)),
            ],
            spec.variables() | (AVX2_ONLY if conditions.avx2 else {}),
            piped=True,
        )

    def _seconds(self, prompts: list[Prompt], tokens: int, from_first_token: bool) -> float:
        seconds, count = json.loads(self.ask(json.dumps([prompts, tokens, from_first_token])))
        expect("CTranslate2's new tokens", count, len(prompts) * tokens)
        return float(seconds)

    def weight_bytes(self) -> int:
        return (self._model / "model.bin").stat().st_size

    def generate_seconds(self, prompts: list[Prompt], tokens: int) -> float:
        return self._seconds(prompts, tokens, from_first_token=False)

    def decode_seconds(self, prompt: Prompt, tokens: int) -> float:
        return self._seconds([prompt], tokens, from_first_token=True)
