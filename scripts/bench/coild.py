"""coild as a benchmark engine, driven through its socket."""

import time
import uuid
from collections.abc import Iterator
from typing import Any

from scripts.bench import work
from scripts.bench.daemon import Daemon
from scripts.bench.engine import BASELINE, Conditions, Prompt, Spec, expect, time_clients
from scripts.bench.process import pinned


class Coild(Daemon):
    def __init__(self, spec: Spec, conditions: Conditions) -> None:
        self.spec, self.conditions = spec, conditions
        variables = spec.variables()
        if conditions.avx2:
            variables["POCL_KERNELLIB_NAME"] = "avx2"
        if conditions.opencl_vendors:
            variables["OCL_ICD_VENDORS"] = conditions.opencl_vendors
        flags = ["--threads", str(spec.threads or conditions.threads)]
        if spec.weights in work.GGUF_TYPES:
            model = work.checkpoint(conditions.model)
            flags += ["--weights", spec.weights]
        else:
            model = work.gguf(conditions.model, spec.weights)
        if context := work.SHORTENED_CONTEXTS.get(conditions.model):
            flags += ["--context", str(context)]
        with pinned(spec.cores):
            super().__init__(
                work.require(model),
                [*flags, *conditions.coild_flags, *spec.flags()],
                variables,
                conditions.baseline if spec.engine == BASELINE else None,
            )

    def weight_bytes(self) -> int:
        return int(self.request("status")["weight_bytes"])

    def generate(self, prompt: Prompt, tokens: int, **options: Any) -> Iterator[dict[str, Any]]:
        """Yields the replies. A fresh salt keeps the prefix cache out unless one is given."""
        fields = {"temperature": 0, "ignore_eos": True, "cache_salt": uuid.uuid4().hex} | options
        for reply in self.replies("generate", prompt=prompt, max_tokens=tokens, **fields):
            if reply["done"]:
                expect("coild's new tokens", reply["usage"]["completion_tokens"], tokens)
                if "cache_salt" not in options:
                    expect("coild's cached tokens", reply["usage"]["cached_tokens"], 0)
            yield reply

    def generate_seconds(self, prompts: list[Prompt], tokens: int, **options: Any) -> float:
        return time_clients(lambda prompt: list(self.generate(prompt, tokens, **options)), prompts)

    def pass_seconds(self, prompt: Prompt, tokens: int) -> tuple[float, float]:
        start = time.perf_counter()
        arrivals = [
            time.perf_counter()
            for reply in self.generate(prompt, tokens, stream=True)
            for _ in reply["tokens"]
        ]
        return arrivals[0] - start, arrivals[-1] - arrivals[0]

    def decode_seconds(self, prompt: Prompt, tokens: int) -> float:
        return self.pass_seconds(prompt, tokens)[1]
