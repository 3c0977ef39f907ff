"""Measures coild beside llama.cpp, CTranslate2 and the machine's limits, in one alternating run."""

import argparse
import dataclasses
import fnmatch
import json
import os
import shlex
from pathlib import Path
from typing import Any

from scripts.bench import cpu, jobs, report, rows, work
from scripts.bench.engine import CTRANSLATE, LLAMA, Conditions, Shape
from scripts.bench.turns import LIMITS, Engines, Turn, probe


def select(names: list[str]) -> list[rows.Row]:
    chosen: set[str] = set()
    for name in names:
        matches = rows.GROUPS.get(name) or [r for r in rows.ALL if fnmatch.fnmatch(r.name, name)]
        if not matches:
            raise argparse.ArgumentTypeError(f"no row matches {name!r}; --help lists them")
        chosen.update(row.name for row in matches)
    return [row for row in rows.ALL if row.name in chosen]


def turns_of(row: rows.Row) -> list[Turn]:
    """A limit is probed beside each row that is held against it, as it drifts on a shared host."""
    probes = [probe(limit, row.name) for limit in row.limits]
    return [*probes, row.coild, *(rival.turn for rival in row.rivals)]


def prompt_flops_per_token(shape: Shape) -> float:
    """The least that a prompt needs: the matrices, causal attention, and logits for one row."""
    length = jobs.PROMPT_TOKENS
    layer = shape.layer_weights + shape.width * (length + 1)
    return 2 * (shape.layers * layer + shape.vocabulary * shape.width / length)


def measure(chosen: list[rows.Row], conditions: Conditions, rounds: int) -> dict[str, Any]:
    with Engines(conditions) as engines:
        timed = [turn for row in chosen if row.timed for turn in turns_of(row)]
        samples = engines.alternate([*timed, *map(probe, LIMITS)], rounds)
        for turn in (turn for row in chosen if not row.timed for turn in turns_of(row)):
            samples[turn] = [turn.job(engines[turn.spec])]

        def column(turn: Turn) -> dict[str, Any]:
            size = engines[turn.spec].weight_bytes() * conditions.shape().share_read()
            return {**dataclasses.asdict(turn.spec), "read_bytes": size, "samples": samples[turn]}

        return {
            "cpu": cpu.name(),
            "device": engines[chosen[0].coild.spec].request("status")["device"],
            "conditions": dataclasses.asdict(conditions),
            "rounds": rounds,
            "disturbance": engines.disturbance(),
            **{limit: samples[probe(limit)] for limit in LIMITS},
            "prompt_flops_per_token": prompt_flops_per_token(conditions.shape()),
            "rows": [
                {
                    "name": row.name,
                    "title": row.title,
                    "unit": row.unit,
                    "limits": {
                        limit: {"target": target, "samples": samples[probe(limit, row.name)]}
                        for limit, target in row.limits.items()
                    },
                    "coild": column(row.coild),
                    "rivals": [
                        {"label": rival.label, "target": rival.target, **column(rival.turn)}
                        for rival in row.rivals
                    ],
                }
                for row in chosen
            ],
        }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"Groups: {', '.join(rows.GROUPS)}. Rows: {', '.join(r.name for r in rows.ALL)}.",
    )
    add = parser.add_argument
    add("rows", nargs="*", default=["speed"], help="groups, rows or patterns such as 'decode-*'")
    add("--model", choices=work.MODELS, default="gpt2")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--rounds", type=int, default=5)
    add("--avx2", action="store_true", help="hold every engine and the probe to AVX2")
    add("--opencl-vendors", metavar="PATH", help="OCL_ICD_VENDORS for coild, to try another PoCL")
    add("--coild-flags", default="", metavar="FLAGS", help="as in --coild-flags='--max-rows 256'")
    add("--baseline", type=Path, metavar="PATH", help="another coild binary to compare with")
    add("--no-peers", action="store_true", help="compare with the baseline alone")
    add("--output", type=Path, default=work.ROOT / "results.json")
    options = parser.parse_args()
    if options.rounds < 1 or options.threads < 1:
        parser.error("--rounds and --threads must be at least 1")
    if options.baseline and not options.baseline.is_file():
        parser.error(f"--baseline: {options.baseline} is not a file")
    if options.no_peers and not options.baseline:
        parser.error("--no-peers needs --baseline")
    try:
        chosen = select(options.rows)
    except argparse.ArgumentTypeError as error:
        parser.error(str(error))

    formats = work.formats(options.model)
    chosen = [row for row in chosen if row.coild.spec.weights in formats]
    if not chosen:
        parser.error(f"{options.model} is measured only in these formats: {', '.join(formats)}")
    if options.no_peers or options.model not in work.GPT2_MODELS:
        chosen = [row.without(CTRANSLATE) for row in chosen]
    if options.no_peers:
        chosen = [row.without(LLAMA) for row in chosen]
    if options.baseline:
        chosen = [row.with_baseline() for row in chosen]

    conditions = Conditions(
        model=options.model,
        threads=options.threads,
        avx2=options.avx2,
        opencl_vendors=options.opencl_vendors,
        coild_flags=tuple(shlex.split(options.coild_flags)),
        baseline=str(options.baseline.resolve()) if options.baseline else None,
    )
    options.output.parent.mkdir(parents=True, exist_ok=True)
    results = measure(chosen, conditions, options.rounds)
    options.output.write_text(json.dumps(results, indent=1) + "\n")
    print(report.markdown(results))


if __name__ == "__main__":
    main()
