"""Updates a private daemon's weights again and again, under busy clients and one that has stopped
reading.

It fails if a request fails or mixes versions, if memory grows, or if an update holds up a request
for more than a tenth of a restart. The updates take turns: a whole checkpoint in which every
tensor differs, a LoRA adapter, the first checkpoint again, some tensors, and a revert.
"""

import argparse
import json
import random
import shutil
import statistics
import struct
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from scripts.bench import work
from scripts.bench.daemon import Daemon

ALLOWED_GROWTH_BYTES = 16e6
ALLOWED_SHARE_OF_RESTART = 0.1
RANK = 8
WARM_UP_ROUNDS = 2

Update = dict[str, Any]


def write_random_tensors(path: Path, shapes: dict[str, tuple[int, int]]) -> None:
    rng, header, data = random.Random(1), {}, b""
    for name, (rows, columns) in shapes.items():
        start, count = len(data), rows * columns
        data += struct.pack(f"<{count}f", *(rng.gauss(0, 0.02) for _ in range(count)))
        header[name] = {
            "dtype": "F32",
            "shape": [rows, columns],
            "data_offsets": [start, len(data)],
        }
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def make_updates(model: Path, folder: Path) -> dict[str, Update]:
    """`model` is a GPT-2 in one file of f32."""
    other = shutil.copytree(model, folder / "other")
    with (other / "model.safetensors").open("r+b") as file:
        (size,) = struct.unpack("<Q", file.read(8))
        for name, tensor in json.loads(file.read(size)).items():
            if name != "__metadata__":
                file.seek(8 + size + tensor["data_offsets"][0])
                file.write(struct.pack("<f", 0.77))

    config = json.loads((model / "config.json").read_text())
    width, shapes = config["n_embd"], {}
    for layer in range(config["n_layer"]):
        stem = f"base_model.model.transformer.h.{layer}.attn.c_attn"
        shapes[f"{stem}.lora_A.weight"] = (RANK, width)
        shapes[f"{stem}.lora_B.weight"] = (3 * width, RANK)
    (adapter := folder / "adapter").mkdir()
    write_random_tensors(adapter / "adapter_model.safetensors", shapes)
    settings = {"peft_type": "LORA", "r": RANK, "fan_in_fan_out": True}
    (adapter / "adapter_config.json").write_text(json.dumps(settings))
    some = folder / "some.safetensors"
    write_random_tensors(some, {"h.0.attn.c_proj.weight": (width, width)})

    paths = {"checkpoint": other, "adapter": adapter, "first checkpoint": model, "tensors": some}
    updates: dict[str, Update] = {kind: {"path": str(path)} for kind, path in paths.items()}
    return updates | {"revert": {"revert": True}}


def restart_seconds(model: Path, flags: list[str]) -> float:
    """From the start of a process to its first token, with every cache warm."""
    times = []
    for _ in range(4):
        start = time.monotonic()
        with Daemon(model, flags) as daemon:
            daemon.request("generate", prompt=[0], max_tokens=1)
            times.append(time.monotonic() - start)
    return statistics.median(times[1:])


class Load:
    """Clients that each repeat one greedy request, and note every wait for a token."""

    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.enough = threading.Event()
        self.waits: list[float] = []
        self.requests = 0
        self.results: dict[tuple[int, str], list[float]] = {}

    def keep_asking(self, client: int) -> None:
        request = {"prompt": [client, 262], "max_tokens": 16 + client, "temperature": 0}
        while not self.enough.is_set():
            logprobs, last = [], time.monotonic()
            for reply in self.daemon.replies(
                "generate", stream=True, ignore_eos=True, logprobs=0, **request
            ):
                now = time.monotonic()
                self.waits.append(now - last)
                last = now
                logprobs += reply["logprobs"]
            self.requests += 1
            if self.results.setdefault((client, reply["weights_version"]), logprobs) != logprobs:
                raise SystemExit(f"Version {reply['weights_version']} gave two results.")

    def take_waits(self) -> list[float]:
        waits, self.waits = self.waits, []
        return waits


def update_in_turn(daemon: Daemon, updates: dict[str, Update]) -> None:
    for fields in updates.values():
        daemon.request("update", **fields)
    while daemon.request("status")["weight_versions"] > 2:  # One is the stalled client's.
        time.sleep(0.05)


def measure(
    daemon: Daemon, updates: dict[str, Update], clients: int, rounds: int
) -> tuple[float, float]:
    """Gives the hold-up in seconds and the growth of memory in bytes."""
    daemon.request("update", **updates["adapter"])
    stalled = daemon.replies("generate", prompt=[0], n=4, logprobs=20, stream=True, ignore_eos=True)
    next(stalled)
    daemon.request("update", revert=True)
    while daemon.request("status")["cycles_queued"]:
        time.sleep(0.1)

    load = Load(daemon)
    calm: list[float] = []
    updating: list[float] = []
    resident: list[int] = []
    with ThreadPoolExecutor(clients) as pool:
        busy = [pool.submit(load.keep_asking, client) for client in range(clients)]
        try:
            time.sleep(1)
            load.take_waits()
            for _ in range(rounds):
                start = time.monotonic()
                update_in_turn(daemon, updates)
                updating += load.take_waits()
                resident.append(daemon.resident_bytes())
                # The longest wait grows with the time watched, so both phases last equally long.
                time.sleep(time.monotonic() - start)
                calm += load.take_waits()
        finally:
            load.enough.set()
    for client in busy:
        client.result()

    print(f"{rounds * len(updates)} updates and {load.requests:,} requests, of which none failed")
    for name, waits in [("without updates", calm), ("with updates", updating)]:
        middle, longest = statistics.median(waits) * 1000, max(waits) * 1000
        print(f"wait for a token {name}: median {middle:.0f} ms, longest {longest:.0f} ms")
    print("resident MB after each round:", *(f"{size / 1e6:.0f}" for size in resident))
    return max(updating) - max(calm), resident[-1] - resident[min(WARM_UP_ROUNDS, rounds) - 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=work.checkpoint("gpt2"))
    parser.add_argument("--weights", default="q8")
    parser.add_argument("--threads", default="0")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=10, help="of five updates each")
    options = parser.parse_args()
    model = work.require(options.model).absolute()

    # The KV cache is touched only as it is used, so it is kept small enough to fill in the warm-up.
    flags = ["--weights", options.weights, "--threads", options.threads, "--kv-memory", "80M"]
    flags += ["--max-unsent-bytes", "1K"]
    restart = restart_seconds(model, flags)
    with tempfile.TemporaryDirectory() as folder, Daemon(model, flags) as daemon:
        updates = make_updates(model, Path(folder))
        hold_up, growth = measure(daemon, updates, options.clients, options.rounds)

    print(
        f"hold-up {hold_up * 1000:.0f} ms, {hold_up / restart:.3f} of a restart ({restart:.2f} s)"
    )
    if growth > ALLOWED_GROWTH_BYTES:
        raise SystemExit(f"Resident memory grew by {growth / 1e6:.1f} MB after the warm-up.")
    if hold_up > ALLOWED_SHARE_OF_RESTART * restart:
        raise SystemExit("That is more than a tenth of a restart.")


if __name__ == "__main__":
    main()
