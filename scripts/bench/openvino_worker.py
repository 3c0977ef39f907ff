"""Keeps an OpenVINO model loaded and times one request for each line of input.

It runs in OpenVINO's Python. A line is [prompt, new tokens], and the answer is [seconds to the
first new token, seconds from there to the last, tokens made].
"""

import json
import sys

import numpy as np
import openvino  # type: ignore[import-not-found]
import openvino_genai  # type: ignore[import-not-found]


def load(folder: str, properties: dict[str, object]) -> openvino_genai.LLMPipeline:
    if properties["ATTENTION_BACKEND"] == "PA":
        # These are the pipeline's own settings for paged attention, but for the prefix cache.
        scheduler = openvino_genai.SchedulerConfig()
        scheduler.max_num_batched_tokens = sys.maxsize
        scheduler.enable_prefix_caching = False
        properties["scheduler_config"] = scheduler
    return openvino_genai.LLMPipeline(folder, "CPU", **properties)


def main() -> None:
    folder, *words = sys.argv[1:]
    pipeline = load(folder, {name: value for name, value in (word.split(":") for word in words)})
    for line in sys.stdin:
        prompt, tokens = json.loads(line)
        config = openvino_genai.GenerationConfig(max_new_tokens=tokens, ignore_eos=True)
        result = pipeline.generate(openvino.Tensor(np.array([prompt], np.int64)), config)
        first_ms = result.perf_metrics.get_ttft().mean
        arrivals_ms = result.perf_metrics.raw_metrics.m_new_token_times
        rest_ms = arrivals_ms[-1] - arrivals_ms[0]
        print(json.dumps([first_ms / 1000, rest_ms / 1000, len(result.tokens[0])]), flush=True)


if __name__ == "__main__":
    main()
