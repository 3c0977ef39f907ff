"""llama.cpp's server as a benchmark engine, driven over HTTP on a Unix socket."""

import http.client
import json
import socket
from typing import Any

from scripts.bench import work
from scripts.bench.engine import Conditions, Prompt, Spec, expect, time_clients
from scripts.bench.process import REPLY_TIMEOUT_S, Process


def avx2_variables() -> dict[str, str]:
    """These make llama.cpp's programs load the AVX2 build of its kernels."""
    return {"LD_LIBRARY_PATH": str(work.require(work.LLAMA_AVX2 / "bin"))}


class Llama(Process):
    def __init__(self, spec: Spec, conditions: Conditions) -> None:
        super().__init__()
        variables = spec.variables()
        if conditions.avx2:
            variables |= avx2_variables()
        if context := work.SHORTENED_CONTEXTS.get(conditions.model):
            variables["LLAMA_ARG_CTX_SIZE"] = str(context)  # A flag in the spec overrides this.
        self.start(
            [
                work.require(work.llama_tool("llama-server")),
                *("--model", work.require(work.gguf(conditions.model, spec.weights))),
                *("--host", self.socket_path, "--threads", str(conditions.threads)),
                # Copying finished prompts to its cache would cost it time for nothing.
                *("--offline", "--no-webui", "--cache-ram", "0", "--fit", "off", *spec.flags()),
            ],
            variables,
        )
        self.wait_until(lambda: self._request("/health"))

    def _request(self, path: str, body: dict[str, Any] | None = None) -> Any:
        connection = http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.connect(self.socket_path)
            connection.sock.settimeout(REPLY_TIMEOUT_S)
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None)
            response = connection.getresponse()
            if response.status != 200:
                raise OSError(f"llama-server answered {path} with {response.read()!r}")
            return json.load(response)

    def complete(self, prompt: Prompt, tokens: int, **options: Any) -> Any:
        return self._request("/completion", {"prompt": prompt, "n_predict": tokens, **options})

    def embed(self, texts: list[str]) -> list[list[float]]:
        reply = self._request("/v1/embeddings", {"input": texts})
        return [each["embedding"] for each in reply["data"]]

    def _generate(self, prompt: Prompt, tokens: int) -> Any:
        # Top-k alone is its cheapest way to take the likeliest token.
        greedy = {"samplers": ["top_k"], "top_k": 1, "ignore_eos": True, "cache_prompt": False}
        reply = self.complete(prompt, tokens, **greedy)
        expect("llama.cpp's prompt tokens", reply["timings"]["prompt_n"], len(prompt))
        expect("llama.cpp's new tokens", reply["timings"]["predicted_n"], tokens)
        return reply["timings"]

    def weight_bytes(self) -> int:
        return int(self._request("/v1/models")["data"][0]["meta"]["size"])

    def generate_seconds(self, prompts: list[Prompt], tokens: int) -> float:
        return time_clients(lambda prompt: self._generate(prompt, tokens), prompts)

    def decode_seconds(self, prompt: Prompt, tokens: int) -> float:
        return float(self._generate(prompt, tokens)["predicted_ms"]) / 1000
