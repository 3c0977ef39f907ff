"""Tries settings of one engine against each other, in alternation, to find its best.

Example: python3 -m scripts.bench.trial llama.cpp q8 --try='-fa on' --try='-fa off'
"""

import argparse
import os

from scripts.bench import jobs, report, work
from scripts.bench.engine import COILD, CTRANSLATE, LLAMA, Conditions, Spec
from scripts.bench.turns import Engines, Turn

JOBS = {
    job.__name__: job for job in (jobs.decode, jobs.decode_late, jobs.prompt, jobs.many_clients)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("engine", choices=[COILD, LLAMA, CTRANSLATE])
    add("weights", choices=work.GGUF_TYPES)
    add("--try", dest="settings", action="append", required=True, help="flags and NAME=VALUE words")
    add("--jobs", nargs="+", choices=JOBS, default=["decode", "prompt"])
    add("--model", choices=work.MODELS, default="gpt2")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--rounds", type=int, default=3)
    add("--avx2", action="store_true")
    options = parser.parse_args()

    specs = [Spec(options.engine, options.weights, settings) for settings in options.settings]
    with Engines(Conditions(options.model, options.threads, options.avx2)) as engines:
        turns = [Turn(spec, JOBS[job]) for job in options.jobs for spec in specs]
        for turn, samples in engines.alternate(turns, options.rounds).items():
            print(f"{report.figure(samples, 'tokens/s'):>32}  {turn}")
        print(engines.disturbance())


if __name__ == "__main__":
    main()
