"""Measures 16 clients that use eight adapters against 16 that use SmolLM2-1.7B alone.

peft makes the adapters, with random weights of rank 16 on every linear layer, and each is first
checked against it. Run this with the Python that has the packages in requirements.txt.
"""

import argparse
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from scripts.bench import work
from scripts.bench.coild import Coild
from scripts.bench.daemon import Daemon
from scripts.bench.engine import COILD, Conditions, Prompt, Spec, prompts
from scripts.bench.report import figure, verdict

NAMES = [f"adapter{number}" for number in range(8)]
CLIENTS, PROMPT_TOKENS, NEW_TOKENS = 16, 32, 64
TARGET = 0.85
TEXT = (
    "The keeper climbed the 112 steps each evening, lit the lamp, and wrote the weather in a book."
)


def write_adapters(folder: Path, tokens: Prompt) -> dict[str, list[float]]:
    """Returns peft's log-probabilities of the tokens with each adapter."""
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    base = AutoModelForCausalLM.from_pretrained(
        work.checkpoint(work.REAL_GGUF), dtype=torch.float32
    )
    model = get_peft_model(
        base, LoraConfig(r=16, lora_alpha=32, target_modules="all-linear")
    ).eval()
    wanted = {}
    for name in NAMES:
        for key, values in model.named_parameters():
            if "lora_" in key:
                values.normal_(0, 0.02)
        model.save_pretrained(folder / name)
        logprobs = model(torch.tensor([tokens])).logits[0].log_softmax(-1)
        wanted[name] = [float(logprobs[i, token]) for i, token in enumerate(tokens[1:])]
    return wanted


def largest_difference(daemon: Daemon, model: str, tokens: Prompt, wanted: list[float]) -> float:
    got = daemon.request("score", model=model, prompt=tokens)["logprobs"][1:]
    return float(max(abs(a - b) for a, b in zip(got, wanted, strict=True)))


def throughput(coild: Coild, models: list[str]) -> float:
    def ask(client: int, prompt: Prompt) -> None:
        list(coild.generate(prompt, NEW_TOKENS, model=models[client % len(models)]))

    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(ask, range(CLIENTS), prompts(CLIENTS, PROMPT_TOKENS)))
    return CLIENTS * NEW_TOKENS / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", default="Q4_K_M")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    conditions = Conditions(work.REAL_GGUF, len(os.sched_getaffinity(0)))
    with (
        tempfile.TemporaryDirectory() as folder,
        Coild(Spec(COILD, options.weights), conditions) as base,
    ):
        tokens = base.request("tokenize", text=TEXT)["tokens"]
        wanted = write_adapters(Path(folder), tokens)
        flags = tuple(f"--adapter={name}={folder}/{name}" for name in NAMES)
        with Daemon(work.checkpoint(work.REAL_GGUF), [*flags, "--kv-type", "f32"]) as exact:
            errors = [largest_difference(exact, name, tokens, wanted[name]) for name in NAMES]
            effects = [largest_difference(exact, "", tokens, wanted[name]) for name in NAMES]
        print(
            f"With the published weights, a log-probability is at most {max(errors):.2g} from "
            f"peft's. Each adapter changes one by at least {min(effects):.2g}."
        )
        with_flags = Conditions(conditions.model, conditions.threads, coild_flags=flags)
        with Coild(Spec(COILD, options.weights), with_flags) as adapted:
            turns = [(base, [""]), (adapted, NAMES)]
            speeds: dict[Coild, list[float]] = {base: [], adapted: []}
            for coild in speeds:
                coild.generate_seconds(prompts(CLIENTS, PROMPT_TOKENS), 2)
            for number in range(options.rounds):
                for coild, models in turns[::-1] if number % 2 else turns:
                    speeds[coild].append(throughput(coild, models))
    share = median(speeds[adapted]) / median(speeds[base])
    print(
        f"{options.weights}: {figure(speeds[adapted], 'tokens/s')} with adapters, against "
        f"{figure(speeds[base], 'tokens/s')}: {share:.0%}, {verdict(share, TARGET, '.0%')}"
    )


if __name__ == "__main__":
    main()
