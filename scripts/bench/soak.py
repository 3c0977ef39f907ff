"""Soaks a private daemon in mixed requests, over four tiny models and in every protocol.

Meanwhile clients cancel and disconnect, models are unloaded and loaded, and one is updated. It
fails unless every request whose client stays gets the reply that a quiet daemon gave with the same
weights, and unless memory and file descriptors are flat after the warm-up.
"""

import argparse
import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from http.client import HTTPException
from pathlib import Path
from typing import Any

from scripts.bench import tiny
from scripts.bench.soak_clients import ask_alone, visit_http, visit_socket
from scripts.bench.soak_jobs import CHAT_MODELS, ENCODER, SOCKET, UPDATED, Job, make_jobs
from scripts.bench.soak_replies import QuietReplies, SoakError
from tests.harness.tiny_model import TinyModel, write_tensors

PHASES = 5
WARM_UP_PHASES = 2
ALLOWED_GROWTH_BYTES = 16e6
SETTLE_TIMEOUT_S = 30
MOST_JOBS = 1500
LONGEST_VISIT = 16
REQUESTS_PER_CHANGE = 400
SWAPPED_MODELS = [*CHAT_MODELS[1:], ENCODER]
# Caches are touched only as they are used, so they are kept small enough to fill in the warm-up.
FLAGS = ["--http-store-bytes", "256K", "--speculation", "8"]
TINY_KV_MEMORY = "2M"


def write_models(folder: Path, real_model: str | None, weights: str) -> dict[str, Any]:
    gpt2, llama, hybrid = CHAT_MODELS
    models = {
        gpt2: tiny.chat_model(folder / gpt2),
        llama: tiny.chat_model(folder / llama, "llama") | {"weights": weights},
        hybrid: tiny.chat_model(folder / hybrid, "qwen3.5"),
        ENCODER: tiny.encoder(folder / ENCODER),
    }
    for model in models.values():
        model["kv_memory"] = TINY_KV_MEMORY
    if real_model:
        models[llama] |= {"model": real_model, "kv_memory": "80M"}
    return models


def write_updates(folder: Path) -> list[dict[str, Any]]:
    """In this order, these go through all four versions that they can give in any order."""
    whole = {"path": tiny.chat_model(folder / "whole", seed=2)["model"]}
    head = {"lm_head.weight": TinyModel(3).weights["lm_head.weight"]}
    part = {"path": str(write_tensors(folder / "head.safetensors", head))}
    return [part, whole, part, {"revert": True}]


class Soak:
    def __init__(
        self, daemon: tiny.TinyDaemon, updates: list[dict[str, Any]], requests: int
    ) -> None:
        self.daemon, self.updates, self.requests = daemon, updates, requests
        self.jobs = make_jobs(min(MOST_JOBS, requests // 4))
        self.quiet = QuietReplies()
        self.endings: Counter[str] = Counter()
        self.equal_by_route: Counter[str] = Counter()
        self.changes: Counter[str] = Counter()

    def record_quiet_replies(self) -> None:
        for number, update in enumerate(self.updates):
            self.daemon.request("update", model=UPDATED, **update)
            for job in self.jobs:
                if number == 0 or job.body["model"] == UPDATED:
                    self.quiet.record(job, ask_alone(self.daemon, job))

    def change_models(self, number: int) -> str:
        """Updates take turns with unloads. The clients' requests load a model again."""
        turn, is_unload = divmod(number, 2)
        if not is_unload:
            self.daemon.request("update", model=UPDATED, **self.updates[turn % len(self.updates)])
            return "updates"
        reply = self.daemon.request("unload", model=SWAPPED_MODELS[turn % len(SWAPPED_MODELS)])
        return "unloads" if reply["unloaded"] else "unloads of a model that was not loaded"

    def run_phase(self, numbers: range, connections: int) -> None:
        """Each of the numbers is one request."""
        period = min(REQUESTS_PER_CHANGE, self.requests // 20)
        by_socket = [job for job in self.jobs if job.route == SOCKET]
        by_http = [job for job in self.jobs if job.route != SOCKET]
        lock = threading.Lock()

        def visit(own: range) -> None:
            rng = random.Random(own.start)
            talk, jobs = rng.choice([(visit_socket, by_socket), (visit_http, by_http)])
            changes = [self.change_models(n // period) for n in own if n % period == 0]
            ended: list[tuple[Job, str]] = list(
                talk(self.daemon, rng.choices(jobs, k=len(own)), self.quiet, rng)
            )
            with lock:
                self.changes.update(changes)
                self.endings.update(ending for _, ending in ended)
                self.equal_by_route.update(job.route for job, ending in ended if ending == "equal")

        length = max(1, min(LONGEST_VISIT, len(numbers) // connections))
        with ThreadPoolExecutor(connections) as pool:
            starts = range(0, len(numbers), length)
            visits = [pool.submit(visit, numbers[start : start + length]) for start in starts]
            done, _ = wait(visits, return_when=FIRST_EXCEPTION)
            pool.shutdown(cancel_futures=True)
            for each in done:
                each.result()

    def settle(self, most_files: int | None = None) -> None:
        """Goes back to the first weights with every model loaded, and waits until the daemon has
        let go of everything that the departed clients held."""
        self.daemon.request("update", model=UPDATED, revert=True)
        deadline = time.monotonic() + SETTLE_TIMEOUT_S
        while True:
            states = [self.daemon.request("load", model=m) for m in (UPDATED, *SWAPPED_MODELS)]
            held = sum(sum(s["tasks"].values()) + s["cache"]["blocks_used"] for s in states)
            before = self.daemon.cpu_seconds()
            time.sleep(0.3)
            files = self.daemon.open_files()
            if not held and files <= (most_files or files) and self.daemon.cpu_seconds() == before:
                return
            if time.monotonic() > deadline:
                raise SoakError(
                    f"With no clients the daemon is still busy, or holds {held} tasks and blocks, "
                    f"or {files} file descriptors where it began with {most_files}."
                )

    def check_counts(self) -> None:
        for counts in (self.endings, self.equal_by_route, self.changes):
            print(", ".join(f"{name}: {count:,}" for name, count in counts.most_common()))
        if self.endings.total() != self.requests:
            raise SoakError(f"Only {self.endings.total():,} of the requests are accounted for.")
        wanted = {"cancelled", "abandoned", "updates", "unloads", *(j.route for j in self.jobs)}
        if missing := wanted - {*self.endings, *self.equal_by_route, *self.changes}:
            raise SoakError(f"The soak was too short to have any of these: {sorted(missing)}.")

    def run(self, connections: int) -> None:
        self.record_quiet_replies()
        self.settle()
        files, resident, began = self.daemon.open_files(), [], time.monotonic()
        for phase in range(PHASES):
            numbers = range(self.requests * phase // PHASES, self.requests * (phase + 1) // PHASES)
            self.run_phase(numbers, connections)
            self.settle(files)
            resident.append(self.daemon.resident_bytes())
            print(
                f"{numbers.stop:>7,} requests in {time.monotonic() - began:.0f} s: "
                f"{resident[-1] / 1e6:.1f} MB resident, {self.daemon.open_files()} descriptors",
                flush=True,
            )
        self.check_counts()
        growth = resident[-1] - resident[WARM_UP_PHASES - 1]
        if growth > ALLOWED_GROWTH_BYTES:
            raise SoakError(f"Resident memory grew by {growth / 1e6:.1f} MB after the warm-up.")
        print(f"Passed. Resident memory changed by {growth / 1e6:+.1f} MB after the warm-up.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a real model, in place of the tiny Llama")
    parser.add_argument("--weights", default="q8", help="the format of that one")
    parser.add_argument("--connections", type=int, default=1000)
    parser.add_argument("--requests", type=int, default=200_000)
    options = parser.parse_args()
    if options.requests < 200 or options.connections < 1:
        parser.error("A soak needs at least 200 requests and one connection.")

    with tempfile.TemporaryDirectory(prefix="coild-soak-") as folder:
        models = write_models(Path(folder), options.model, options.weights)
        with tiny.TinyDaemon(models, FLAGS) as daemon:
            try:
                Soak(daemon, write_updates(Path(folder)), options.requests).run(options.connections)
            except (SoakError, OSError, HTTPException) as error:
                raise SystemExit(str(daemon.failure(f"failed the soak: {error!r}"))) from error


if __name__ == "__main__":
    main()
