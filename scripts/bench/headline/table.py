"""Measures coild on the same GGUF files as its peers. Each group of rows has a results file."""

import argparse
import functools
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from scripts.bench import cpu, work
from scripts.bench.engine import Conditions
from scripts.bench.headline import divergence, footprint, report, results, sharing, speed
from scripts.bench.headline.run import Progress, Run

FORMATS = work.formats(work.REAL_GGUF)
GROUPS: dict[str, Callable[[Run], Progress]] = {
    **{weights: functools.partial(speed.one_format, weights=weights) for weights in FORMATS},
    "long": speed.long,
    "clients": speed.clients,
    "large": speed.large,
    **{model: functools.partial(speed.family, model=model) for model in work.FAMILIES},
    "memory": footprint.memory,
    "start": footprint.second_start,
    "quality": divergence.divergence,
    "sharing": sharing.sharing,
}
NATIVE_ONLY = {"start", "quality"}


def named_program(argument: str) -> tuple[str, str]:
    name, _, path = argument.partition("=")
    if not name or not (Path(path).is_file() and os.access(path, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{argument!r} is not NAME=PATH with a program at PATH")
    return name, str(Path(path).absolute())


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("groups", nargs="*", help=f"by default, all of: {', '.join(GROUPS)}")
    add("--llama-bench", type=named_program, action="append", default=[], metavar="NAME=PATH")
    add("--text", type=Path, help="for quality: such as WikiText-2's wiki.test.raw")
    add("--windows", type=int, default=4, help="for quality: how many windows of the text")
    add("--model", choices=[work.REAL_GGUF, "smollm2"], default=work.REAL_GGUF)
    add("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--rounds", type=int, default=5)
    add("--within", type=float, default=0, metavar="SHARE", help="drop peers behind in the trial")
    add("--avx2", action="store_true", help="hold every engine and the probe to AVX2")
    add("--coild-flags", default="", metavar="FLAGS", help="as in --coild-flags='--max-rows 256'")
    add("--output", type=Path, default=results.FOLDER, metavar="FOLDER")
    options = parser.parse_args()

    unwanted = set(FORMATS) - set(options.formats) | (NATIVE_ONLY if options.avx2 else set())
    options.groups = options.groups or [name for name in GROUPS if name not in unwanted]
    if unknown := [name for name in options.groups if name not in GROUPS]:
        parser.error(f"there is no group {unknown[0]!r}; --help lists them")
    if min(options.rounds, options.threads, options.windows) < 1:
        parser.error("--rounds, --threads and --windows must be at least 1")
    if not 0 <= options.within <= 1:
        parser.error("--within must be from 0 to 1")
    if options.avx2 and NATIVE_ONLY & set(options.groups):
        parser.error("start and quality cannot be measured with --avx2")
    if "quality" in options.groups and not (options.text and options.text.is_file()):
        parser.error("quality needs --text with a file")
    return options


def main() -> None:
    options = parse()
    conditions = Conditions(
        options.model,
        options.threads,
        options.avx2,
        coild_flags=tuple(shlex.split(options.coild_flags)),
    )
    run = Run(
        conditions=conditions,
        formats=options.formats,
        rounds=options.rounds,
        llama_benches=dict(options.llama_bench),
        within=options.within,
        text=options.text and options.text.absolute(),
        windows=options.windows,
    )
    model = (work.MODELS | work.GGUF_MODELS)[options.model]
    machine = f"Model: {model}. CPU: {cpu.name()}, {options.threads} threads."
    options.output.mkdir(parents=True, exist_ok=True)

    files, failed = [], []
    for group in options.groups:
        file = options.output / f"{group}{'-avx2' if options.avx2 else ''}.json"
        try:
            for rows, note in GROUPS[group](run):
                results.Results(group, machine, options.avx2, rows, note).save(file)
                files.append(file)
        except (RuntimeError, SystemExit, OSError, subprocess.CalledProcessError) as error:
            # One group's failure should not cost a long run the groups after it.
            print(f"The group {group} failed: {error}", file=sys.stderr)
            failed.append(group)
    if files:
        print(report.markdown(files))
    if failed:
        raise SystemExit(f"These groups failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
