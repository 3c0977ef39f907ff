"""Times the first token behind 4,000 tokens after a restart, with the disk cache and without.

The model is SmolLM2-1.7B. Every request has 16 tokens of its own after the shared ones.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

from scripts.bench import work
from scripts.bench.daemon import Daemon
from scripts.bench.engine import Prompt, prompts
from scripts.bench.report import figure, verdict

SHARED_TOKENS, OWN_TOKENS = 4000, 16
TARGET = 20
WITHOUT, COLD, WARM = "without the disk cache", "from the disk", "from the page cache"


def first_request(model: Path, folder: str, size: str, prompt: Prompt) -> dict[str, Any]:
    with Daemon(model, ["--cache-folder", folder, "--disk-cache", size]) as daemon:
        return daemon.request("generate", prompt=prompt, max_tokens=4, seed=1, logprobs=0)


def drop_from_page_cache(folder: Path) -> None:
    os.sync()
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", default="Q4_K_M")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    model = work.require(work.gguf(work.REAL_GGUF, options.weights))
    (shared,) = prompts(1, SHARED_TOKENS)
    endings = iter(prompts(2 * options.rounds + 1, OWN_TOKENS))
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory(dir=work.ROOT) as folder:
        first_request(model, folder, "4G", shared + next(endings))
        for _ in range(options.rounds):
            prompt = shared + next(endings)
            replies = {WITHOUT: first_request(model, folder, "0", prompt)}
            drop_from_page_cache(Path(folder, "prefixes"))
            replies[COLD] = first_request(model, folder, "4G", prompt)
            replies[WARM] = first_request(model, folder, "4G", shared + next(endings))
            if replies[COLD]["logprobs"] != replies[WITHOUT]["logprobs"]:
                raise RuntimeError("The disk cache changed the result.")
            for name, reply in replies.items():
                seconds[name].append(reply["timings"]["first_token_ms"] / 1000)
    print(f"{WITHOUT}: {figure(seconds[WITHOUT], 's')}")
    for name in (COLD, WARM):
        gain = median(seconds[WITHOUT]) / median(seconds[name])
        print(f"{name}: {figure(seconds[name], 's')}, {gain:.0f}×, {verdict(gain, TARGET, 'd')}")


if __name__ == "__main__":
    main()
