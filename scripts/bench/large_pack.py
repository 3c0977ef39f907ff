"""Packs a model of more than 4 GiB, checks it and generates from it, and prints what each took.

The model is GPT-2 with more and wider layers of seeded random weights. It needs 10 GiB of disk in
the work folder, and removes them afterwards.
"""

import json
import math
import os
import random
import shutil
import struct
import subprocess
import tempfile
import time
from pathlib import Path

from scripts.bench import work
from scripts.bench.daemon import binary

LAYERS, WIDTH, HEADS = 21, 2048, 32


def tensor_shapes(vocabulary: int, context: int) -> dict[str, list[int]]:
    shapes = {"wte.weight": [vocabulary, WIDTH], "wpe.weight": [context, WIDTH]}
    steps = {
        "ln_1": [WIDTH],
        "attn.c_attn": [WIDTH, 3 * WIDTH],
        "attn.c_proj": [WIDTH, WIDTH],
        "ln_2": [WIDTH],
        "mlp.c_fc": [WIDTH, 4 * WIDTH],
        "mlp.c_proj": [4 * WIDTH, WIDTH],
    }
    named = {f"h.{i}.{step}": shape for i in range(LAYERS) for step, shape in steps.items()}
    for name, shape in (named | {"ln_f": [WIDTH]}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    return shapes


def write_model(folder: Path) -> None:
    published = work.require(work.checkpoint("gpt2"))
    shutil.copytree(published, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    config = json.loads((folder / "config.json").read_text())
    config |= {"n_layer": LAYERS, "n_embd": WIDTH, "n_head": HEADS}
    (folder / "config.json").write_text(json.dumps(config))

    header, end = {}, 0
    for name, shape in tensor_shapes(config["vocab_size"], config["n_positions"]).items():
        offsets = [end, end := end + 4 * math.prod(shape)]
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    # Its length is a prime, so its repeats never line up with a tensor.
    generator, count = random.Random(1), 1_000_003
    numbers = struct.pack(f"<{count}f", *(generator.gauss(0, 0.05) for _ in range(count)))
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for at in range(0, end, len(numbers)):
            file.write(numbers[: end - at])


def run(what: str, *arguments: str | Path) -> str:
    """Prints the most that the command had resident, and how much of that was its own."""
    with tempfile.TemporaryFile("w+") as output:
        start, own_kib = time.perf_counter(), 0
        child = subprocess.Popen([binary(), *arguments], stdout=output)
        while (ended := os.wait4(child.pid, os.WNOHANG))[0] == 0:
            for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
                if line.startswith("RssAnon:"):
                    own_kib = max(own_kib, int(line.split()[1]))
            time.sleep(0.02)
        child.returncode = os.waitstatus_to_exitcode(ended[1])
        if child.returncode != 0:
            raise SystemExit(f"{what} failed.")
        seconds, peak_kib = time.perf_counter() - start, ended[2].ru_maxrss
        print(f"| {what} | {seconds:.1f} | {peak_kib >> 10:,} | {own_kib >> 10:,} |", flush=True)
        output.seek(0)
        return output.read()


def main() -> None:
    with tempfile.TemporaryDirectory(dir=work.require(work.ROOT)) as scratch:
        folder, pack = Path(scratch) / "model", Path(scratch) / "model.pack"
        write_model(folder)
        print("| command | seconds | peak resident MiB | of that, not the file's |")
        print("|---|---|---|---|")
        run("pack", "pack", "--model", folder, "--output", pack)
        run("inspect", "inspect", pack)
        request = ["--max-tokens", "4", "--temperature", "0", "--logprobs", "0", "--json", "A dog"]
        replies = [
            json.loads(run(f"generate from the {name}", "generate", "--model", model, *request))
            for name, model in [("pack", pack), ("folder", folder)]
        ]
        for key in ("tokens", "logprobs", "fingerprint"):
            if replies[0][key] != replies[1][key]:
                raise SystemExit(f"The pack and the folder give different {key}.")
        print(f"The pack has {pack.stat().st_size:,} bytes and gives the same bits as the folder.")


if __name__ == "__main__":
    main()
