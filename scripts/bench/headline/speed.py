"""The rows in which coild races the peers: decoding, prompts, long contexts and many clients."""

from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from scripts.bench import work
from scripts.bench.engine import COILD, LLAMA, Conditions, Spec
from scripts.bench.headline import peers, trials
from scripts.bench.headline.jobs import CLIENTS, DECODE, PROMPT, Clients, Job, Stream
from scripts.bench.headline.results import Row, Trial
from scripts.bench.headline.run import Progress, Run
from scripts.bench.headline.trials import Choices
from scripts.bench.turns import Engines, Turn, probe

SHORT, SHORT_TRIAL = Stream(512, 32), Stream(256, 16)
LONG, LONG_TRIAL = Stream(4096, 32, joined=True), Stream(1024, 32, joined=True)
MANY, MANY_TRIAL = Clients(16, 128), Clients(16, 16)
LARGE_ROUNDS = 3
Q4_K_BYTES_PER_WEIGHT = 144 / 256

Samples = dict[Turn, list[Any]]


@dataclass(frozen=True)
class Race:
    """One row, before it is measured."""

    title: str
    coild: Spec
    part: str
    target: float
    read_bytes: float = 0  # For each token, in a row that is also held against the bandwidth.


def peer_turns(choices: Choices, job: Job, within: float) -> dict[Turn, str]:
    """Returns each peer's turns, with its name. One turn serves all parts that a setting won."""
    parts_won: defaultdict[tuple[str, Spec], set[str]] = defaultdict(set)
    for part, chosen in choices.items():
        bar = within * max(choice.figure for choice in chosen.values())
        for peer, choice in chosen.items():
            if choice.figure >= bar:
                parts_won[peer, choice.spec].add(part)
    return {Turn(spec, job.only(parts)): peer for (peer, spec), parts in parts_won.items()}


def rivals(part: str, peer_of: dict[Turn, str], samples: Samples) -> dict[str, list[float]]:
    """A peer that timed this part with more than one of its settings is given the faster."""
    timed: defaultdict[str, list[list[float]]] = defaultdict(list)
    for turn, peer in peer_of.items():
        if part in samples[turn][0]:
            timed[peer].append([sample[part] for sample in samples[turn]])
    return {peer: max(series, key=median) for peer, series in timed.items()}


def race(run: Run, races: list[Race], job: Job, choices: Choices) -> Progress:
    peer_of = peer_turns(choices, job, run.within)
    bandwidth = probe("bandwidth")
    probes = [bandwidth] if any(each.read_bytes for each in races) else []

    def row(each: Race, samples: Samples) -> Row:
        return Row(
            each.title,
            "tokens/s",
            [sample[each.part] for sample in samples[Turn(each.coild, job)]],
            rivals(each.part, peer_of, samples),
            each.target,
            ceiling=[x / each.read_bytes for x in samples[bandwidth]] if each.read_bytes else [],
            trials=[
                Trial(peer, peers.tried_part(choice.spec), choice.figure, choice.failures)
                for peer, choice in choices[each.part].items()
            ],
        )

    turns = [*probes, *(Turn(each.coild, job) for each in races), *peer_of]
    with Engines(run.conditions) as engines:
        for samples in engines.rounds(turns, run.rounds):
            yield [row(each, samples) for each in races], engines.disturbance()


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
    candidates = peers.for_one_client(run, weights, long=False)
    return race(run, races, SHORT, trials.choose(candidates, SHORT_TRIAL, tried_on))


def one_format(run: Run, weights: str) -> Progress:
    return short(run, weights, weights, run.conditions)


def large(run: Run) -> Progress:
    """The peers keep their best settings for the smaller model, as a trial here takes minutes."""
    conditions = replace(run.conditions, model=work.RANDOM_GGUF)
    larger = replace(run, conditions=conditions, rounds=min(run.rounds, LARGE_ROUNDS))
    for rows, note in short(larger, "Q4_K_M", "Llama-3-8B's shape, Q4_K_M", run.conditions):
        yield rows, f"Random weights, no OpenVINO, and the smaller model's trials. {note}"


def family(run: Run, model: str) -> Progress:
    conditions, coild = replace(run.conditions, model=model), Spec(COILD, "Q4_K_M")
    name = f"{work.FAMILIES[model]}'s shape, Q4_K_M"
    races = [
        Race(f"Decoding, {name}", coild, DECODE, 1.1),
        Race(f"A {SHORT.prompt_tokens}-token prompt, {name}", coild, PROMPT, 1.3),
    ]
    candidates = {LLAMA: peers.llama_bench_specs("", coild.weights, long=False)}
    choices = trials.choose(candidates, SHORT_TRIAL, conditions)
    return race(replace(run, conditions=conditions), races, SHORT, choices)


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
    candidates = peers.for_one_client(run, weights, long=True)
    return race(run, races, LONG, trials.choose(candidates, LONG_TRIAL, run.conditions))


def clients(run: Run) -> Progress:
    weights = run.formats[0]
    title = f"{MANY.count} clients, {MANY.tokens} in and {MANY.tokens} out, {weights}"
    choices = trials.choose(peers.for_clients(weights, MANY.count), MANY_TRIAL, run.conditions)
    return race(run, [Race(title, Spec(COILD, weights), CLIENTS, 2.0)], MANY, choices)
