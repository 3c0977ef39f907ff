"""The rows of the table: what coild is compared with, and the ratio that it should reach."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from scripts.bench import jobs, work
from scripts.bench.engine import BASELINE, COILD, CTRANSLATE, LLAMA, Spec
from scripts.bench.settings import best
from scripts.bench.turns import Turn


@dataclass(frozen=True)
class Rival:
    label: str
    turn: Turn
    target: float | None


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    coild: Turn
    rivals: list[Rival]
    unit: str = "tokens/s"
    # Shares of the "bandwidth" or of the "FMA peak".
    limits: dict[str, float] = field(default_factory=dict)
    timed: bool = True

    def without(self, label: str) -> "Row":
        return replace(self, rivals=[rival for rival in self.rivals if rival.label != label])

    def with_baseline(self) -> "Row":
        """Adds another build of coild as a rival. This build may be at most 3% slower."""
        turn = replace(self.coild, spec=replace(self.coild.spec, engine=BASELINE))
        return replace(self, rivals=[Rival(BASELINE, turn, 1 / 1.03), *self.rivals])


def coild(weights: str, job: Callable[[Any], float], settings: str = "") -> Turn:
    return Turn(Spec(COILD, weights, settings), job)


def peer(engine: str, weights: str, job: Callable[[Any], float], target: float) -> Rival:
    return Rival(engine, Turn(best(engine, weights, job), job), target)


def against_peers(
    name: str,
    title: str,
    weights: str,
    job: Callable[[Any], float],
    targets: tuple[float, float],
    limits: dict[str, float] | None = None,
) -> Row:
    rivals = [peer(LLAMA, weights, job, targets[0])]
    if weights in work.CTRANSLATE2_TYPES:
        rivals.append(peer(CTRANSLATE, weights, job, targets[1]))
    title = f"{title}, {weights}"
    return Row(f"{name}-{weights}", title, coild(weights, job), rivals, limits=limits or {})


def decode_rows(weights: str) -> list[Row]:
    """These share a turn, so they are kept together and measured close in time."""
    greedy = coild(weights, jobs.decode)
    limits = {"bandwidth": 0.65 if weights == "q4" else 0.8}
    rows = [against_peers("decode", "Decode 128 tokens", weights, jobs.decode, (1.1, 1.1), limits)]
    if weights in ("f32", "q8"):
        sampled, shallow = (
            coild(weights, jobs.decode_top_p),
            coild(weights, jobs.decode, "--depth 1"),
        )
        rows[:0] = [
            Row(
                f"top-p-{weights}",
                f"Decode with top-p 0.95, {weights}",
                sampled,
                [Rival("greedy", greedy, 1 / 1.03)],
            ),
            Row(
                f"depth-{weights}",
                f"Decode at the default depth, {weights}",
                greedy,
                [Rival("depth 1", shallow, None)],
            ),
        ]
    return rows


def prompt_row(weights: str) -> Row:
    limits = {"FMA peak": 0.65} if weights == "f32" else {}
    return against_peers("prompt", "A 512-token prompt", weights, jobs.prompt, (1.3, 1.0), limits)


def memory_row(weights: str) -> Row:
    return Row(
        f"memory-{weights}",
        f"Resident memory, {weights}",
        coild(weights, jobs.resident_mb),
        [Rival("weights + KV cache + 250 MB", coild(weights, jobs.allowed_mb), 1.0)],
        unit="MB",
        timed=False,
    )


CLIENTS = "16 clients, 128 in and 128 out"

SPEED = [
    *(row for weights in work.GGUF_TYPES for row in decode_rows(weights)),
    against_peers("late", "Decode from position 896", "q8", jobs.decode_late, (1.2, 1.2)),
    *(prompt_row(weights) for weights in ("f32", "q8", "q4")),
    against_peers("clients", CLIENTS, "q8", jobs.many_clients, (1.5, 1.0)),
    *(memory_row(weights) for weights in work.GGUF_TYPES),
]

SERVING = [
    Row(
        "clients-f32",
        f"{CLIENTS}, f32",
        coild("f32", jobs.many_clients),
        [
            Rival("one client", coild("f32", jobs.one_client), 4.0),
            peer(LLAMA, "f32", jobs.many_clients, 1.2),
        ],
    ),
    Row(
        "prefix-f32",
        "First token after a cached 768-token prefix, f32",
        coild("f32", jobs.first_token_cached_ms),
        [Rival("not cached", coild("f32", jobs.first_token_cold_ms), 10.0)],
        unit="ms",
    ),
    Row(
        "gap-f32",
        "p99 gap in streams while 1,000-token prompts arrive, f32",
        coild("f32", jobs.stream_gap_ms),
        [Rival("such a prompt alone", coild("f32", jobs.long_prompt_ms), 4.0)],
        unit="ms",
    ),
]

FAR = against_peers("far", "Decode from position 4,096", "q8", jobs.decode_far, (1.1, 1.1))

AUDIT = [
    Row(
        f"audit-{name}-{weights}",
        f"{title} with activations audited, {weights}",
        coild(weights, jobs.audited(job)),
        [Rival("not audited", coild(weights, job), 1 / 1.1)],
    )
    for weights in ("f32", "q8")
    for name, title, job in (("decode", "Decode", jobs.decode), ("prompt", "Prompt", jobs.prompt))
]

QUANTISED = [
    row
    for row in SPEED
    if row.name.endswith(("q8", "q4")) and not row.name.startswith(("top-p", "depth"))
]

GROUPS = {"speed": SPEED, "serving": SERVING, "audit": AUDIT, "long": [*QUANTISED, FAR]}
ALL = [*SPEED, FAR, *SERVING, *AUDIT]
