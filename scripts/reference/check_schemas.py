"""Counts the schemas of JSONSchemaBench that coild takes, and validates what it writes for them.

The model is a tiny random one, which wanders into corners that a real one would avoid. Run it from
the top of the repository: build/venv/bin/python -m scripts.reference.check_schemas FOLDER
"""

import argparse
import json
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import jsonschema

from scripts.bench.daemon import Daemon
from tests.harness.tiny_model import BRIEF, TinyModel

TARGET = 0.9


def check(daemon: Daemon, path: Path, outputs: int, counts: Counter[str]) -> None:
    schema = json.loads(path.read_text())
    form = {"type": "json_schema", "schema": schema}
    options = {"prompt": "x", "n": outputs, "seed": 1, "logit_bias": BRIEF}
    try:
        replies = list(daemon.replies("generate", response_format=form, **options))
    except RuntimeError as error:
        if "invalid_request" not in str(error) and "invalid_json" not in str(error):
            raise
        print(path.name, re.sub(r".*'message': |, 'field'.*", "", str(error).splitlines()[0]))
        return
    counts["taken"] += 1
    validator = jsonschema.validators.validator_for(schema)(schema)
    for reply in replies:
        if reply["finish_reason"] != "stop":
            counts["cut short"] += 1
            continue
        try:
            problem = next(validator.iter_errors(json.loads(reply["text"])), None)
        except (re.error, AttributeError, TypeError) as error:
            print(path.name, "is beyond jsonschema:", error)
            counts["not checked"] += 1
            continue
        counts["valid" if problem is None else "invalid"] += 1
        if problem is not None:
            print(path.name, "INVALID", reply["text"], problem.message)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="data/ of guidance-ai/jsonschemabench")
    parser.add_argument("--schemas", type=int, default=500)
    parser.add_argument("--outputs", type=int, default=4, help="for each schema")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    paths = random.Random(given.seed).sample(sorted(given.folder.glob("*/*.json")), given.schemas)
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder, Daemon(TinyModel().write(Path(folder))) as daemon:
        for path in paths:
            check(daemon, path, given.outputs, counts)
    share = counts.pop("taken", 0) / len(paths)
    print(f"{share:.1%} of {len(paths)} schemas were taken. Outputs: {dict(counts)}")
    sys.exit(share < TARGET or counts["invalid"] > 0)


if __name__ == "__main__":
    main()
