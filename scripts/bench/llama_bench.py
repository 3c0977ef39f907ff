"""The llama-bench of llama.cpp or of a fork as a benchmark engine. Each turn is one process.

The forks' flags have drifted apart, so the program's own help says which ones to use.
"""

import functools
import os
import re
import shlex
import subprocess
import time
from typing import Self

from scripts.bench import work
from scripts.bench.engine import Conditions, Spec, expect
from scripts.bench.llama import avx2_variables

TimedLines = list[tuple[float, str]]


@functools.cache
def known_flags(program: str) -> set[str]:
    text = subprocess.run([program, "--help"], capture_output=True, text=True, check=False).stdout
    return set(re.findall(r"--[\w-]+", text))


def path_of(program: str) -> str:
    return program or str(work.require(work.llama_tool("llama-bench")))


def repacking(program: str) -> list[str]:
    """The settings that turn the repacking of weights on and off, if the program has any."""
    flags = sorted(known_flags(path_of(program)) & {"--repack", "--run-time-repack"})
    return [f"{flags[0]} {on}" for on in (1, 0)] if flags else [""]


def prompt_seconds(log: TimedLines, tokens: int) -> float:
    """llama.cpp says when each part of a test begins. ik_llama.cpp logs the prompt's time."""
    began = {
        part: at for at, line in log for part in re.findall(r"(prompt|generation) run 1/", line)
    }
    if len(began) == 2:
        return float(began["generation"] - began["prompt"])
    for _, line in log:
        if found := re.search(r"prompt eval time = +([\d.]+) ms / +(\d+) tokens", line):
            expect("llama-bench's prompt tokens", int(found[2]), tokens)
            return float(found[1]) / 1000
    raise RuntimeError("This llama-bench does not say how long the prompt of a test took.")


class LlamaBench:
    def __init__(self, spec: Spec, conditions: Conditions) -> None:
        program = path_of(spec.program)
        self._known = known_flags(program)
        self._variables = spec.variables()
        if conditions.avx2 and not spec.program:
            self._variables |= avx2_variables()
        self._command = [
            *(program, "--model", str(work.require(work.gguf(conditions.model, spec.weights)))),
            *("--threads", str(conditions.threads), "--repetitions", "1", "--output", "json"),
            # Weights that are read while loading cause no page faults in the timed part.
            *(("--load-mode", "none") if "--load-mode" in self._known else ("--mmap", "0")),
            # llama.cpp warms up with the whole prompt. ik_llama.cpp uses one token, and may.
            *(["--no-warmup"] if "--no-warmup" in self._known else []),
            *spec.flags(),
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def cpu_seconds(self) -> float:
        times = os.times()
        return times.children_user + times.children_system

    def _run(self, *flags: str) -> tuple[dict[tuple[int, int], float], TimedLines]:
        """Returns each test's seconds under its numbers of prompt and new tokens, and the lines of
        the log with the times of their arrival."""
        command = [*self._command, *flags]
        with subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            env=os.environ | self._variables,
        ) as child:
            assert child.stdout and child.stderr
            log = [(time.perf_counter(), line) for line in child.stderr]
            output = child.stdout.read()
        if child.returncode != 0:
            ending = "".join(line for _, line in log)[-2000:]
            what = f"`{shlex.join(command)}` ended with status {child.returncode}"
            raise RuntimeError(f"{what}. Its log ends with:\n{ending}")
        # A fork may print notes of its own among the results, which are then no longer JSON.
        tests = re.findall(r'"n_prompt": (\d+).*?"n_gen": (\d+).*?"avg_ns": (\d+)', output, re.S)
        return {(int(prompt), int(new)): int(ns) / 1e9 for prompt, new, ns in tests}, log

    def separate_seconds(self, prompt_tokens: int, tokens: int) -> tuple[float, float]:
        """Times a prompt, and decoding in an empty context. A part of no tokens is left out."""
        seconds, _ = self._run("-p", str(prompt_tokens), "-n", str(tokens))
        return (
            seconds[prompt_tokens, 0] if prompt_tokens else 0,
            seconds[0, tokens] if tokens else 0,
        )

    def joined_seconds(self, prompt_tokens: int, tokens: int) -> tuple[float, float]:
        """Times a prompt and the decoding after it, in one pass."""
        talkative = "--progress" if "--progress" in self._known else "--verbose"
        seconds, log = self._run(
            "-p", "0", "-n", "0", "-pg", f"{prompt_tokens},{tokens}", talkative
        )
        prompt = prompt_seconds(log, prompt_tokens)
        return prompt, seconds[prompt_tokens, tokens] - prompt
