"""The rows in which coild races the peers: decoding, prompts, long contexts and many clients."""

from collections import defaultdict
from dataclasses import dataclass, replace

from scripts.bench import work
from scripts.bench.engine import COILD, Conditions, Spec
from scripts.bench.headline import peers, trials
from scripts.bench.headline.jobs import CLIENTS, DECODE, PROMPT, Clients, Job, Stream
from scripts.bench.headline.results import Row, Trial
from scripts.bench.headline.run import Progress, Run
from scripts.bench.turns import Engines, Turn, probe

SHORT, SHORT_TRIAL = Stream(512, 32), Stream(256, 16)
LONG, LONG_TRIAL = Stream(4096, 32, joined=True), Stream(1024, 32, joined=True)
MANY, MANY_TRIAL = Clients(16, 128), Clients(16, 16)
LARGE_ROUNDS = 3
Q4_K_BYTES_PER_WEIGHT = 144 / 256


@dataclass(frozen=True)
class Race:
    """One row, before it is measured."""

    title: str
    coild: Spec
    part: str
    target: float
    read_bytes: float = 0  # For each token, in a row that is also held against the bandwidth.


def race(
    run: Run, races: list[Race], job: Job, choices: dict[str, dict[str, trials.Choice]]
) -> Progress:
    """Takes the rounds with each peer's best settings. One turn serves every part that it won."""
    runners: dict[str, dict[str, Spec]] = {}
    parts_won: defaultdict[Spec, set[str]] = defaultdict(set)
    for part, chosen in choices.items():
        bar = run.within * max(choice.figure for choice in chosen.values())
        runners[part] = {peer: each.spec for peer, each in chosen.items() if each.figure >= bar}
        for spec in runners[part].values():
            parts_won[spec].add(part)
    turns = {row.coild: Turn(row.coild, job) for row in races}
    turns |= {spec: Turn(spec, job.only(parts)) for spec, parts in parts_won.items()}
    bandwidth = probe("bandwidth")
    probes = [bandwidth] if any(row.read_bytes for row in races) else []

    with Engines(run.conditions) as engines:
        for samples in engines.rounds([*probes, *turns.values()], run.rounds):
            taken = {spec: samples[turn] for spec, turn in turns.items()}
            rows = [
                Row(
                    row.title,
                    "tokens/s",
                    [sample[row.part] for sample in taken[row.coild]],
                    {
                        peer: [sample[row.part] for sample in taken[spec]]
                        for peer, spec in runners[row.part].items()
                    },
                    row.target,
                    ceiling=[x / row.read_bytes for x in samples[bandwidth]]
                    if row.read_bytes
                    else [],
                    trials=[
                        Trial(peer, peers.tried_part(each.spec), each.figure, each.failures)
                        for peer, each in choices[row.part].items()
                    ],
                )
                for row in races
            ]
            yield rows, engines.disturbance()


def read_bytes(conditions: Conditions, weights: str) -> float:
    """The file, less an embedding table that is not the output matrix: a token reads one row."""
    shape = conditions.shape()
    unread = 0 if shape.tied else shape.vocabulary * shape.width * Q4_K_BYTES_PER_WEIGHT
    return work.require(work.gguf(conditions.model, weights)).stat().st_size - unread


def short(run: Run, weights: str, name: str, tried_on: Conditions) -> Progress:
    coild = Spec(COILD, weights)
    races = [
        Race(f"Decoding, {name}", coild, DECODE, 1.25, read_bytes(run.conditions, weights)),
        Race(
            f"A {SHORT.prompt_tokens}-token prompt, {name}",
            coild,
            PROMPT,
            1.6 if run.has_vnni() else 1.2,
        ),
    ]
    candidates = peers.for_one_client(run.conditions.model, weights, run.llama_benches, long=False)
    return race(run, races, SHORT, trials.choose(candidates, SHORT_TRIAL, tried_on))


def one_format(run: Run, weights: str) -> Progress:
    return short(run, weights, weights, run.conditions)


def large(run: Run) -> Progress:
    """The peers keep their best settings for the smaller model, as a trial here takes minutes."""
    conditions = replace(run.conditions, model=work.RANDOM_GGUF)
    larger = replace(run, conditions=conditions, rounds=min(run.rounds, LARGE_ROUNDS))
    for rows, note in short(larger, "Q4_K_M", "Llama-3-8B's shape, Q4_K_M", run.conditions):
        yield rows, f"Random weights, no OpenVINO, and the smaller model's trials. {note}"


def long(run: Run) -> Progress:
    weights, target = run.formats[0], 1.5 if run.has_vnni() else 1.2
    titles = {
        PROMPT: f"A {LONG.prompt_tokens:,}-token prompt, {weights}",
        DECODE: f"Decoding after {LONG.prompt_tokens:,} tokens, {weights}",
    }
    races = [
        Race(title + suffix, Spec(COILD, weights, flags), part, target)
        for part, title in titles.items()
        for suffix, flags in (("", ""), (", q8 cache", "--kv-type q8"))
    ]
    candidates = peers.for_one_client(run.conditions.model, weights, run.llama_benches, long=True)
    return race(run, races, LONG, trials.choose(candidates, LONG_TRIAL, run.conditions))


def clients(run: Run) -> Progress:
    weights = run.formats[0]
    title = f"{MANY.count} clients, {MANY.tokens} in and {MANY.tokens} out, {weights}"
    choices = trials.choose(peers.for_clients(weights, MANY.count), MANY_TRIAL, run.conditions)
    return race(run, [Race(title, Spec(COILD, weights), CLIENTS, 2.0)], MANY, choices)
