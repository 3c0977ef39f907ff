"""scripts/bench/soak.py: a short soak passes, and its checks find planted faults."""

import subprocess
import sys

import pytest
from harness import BINARY, PATIENCE_SECONDS, ROOT, environment

from scripts.bench.soak_jobs import SOCKET, Job
from scripts.bench.soak_replies import QuietReplies, SoakError

JOB = Job(SOCKET, {"op": "generate"})
FIRST = {"text": "a", "tokens": [97], "logprobs": [-1.5]}
LAST = {"text": "b", "tokens": [98], "logprobs": [-2.5], "finish_reason": "length"}
VERSION = {"weights_version": "1"}


@pytest.fixture
def quiet():
    replies = QuietReplies()
    replies.record(JOB, [FIRST, LAST | VERSION])
    return replies


def test_a_short_soak_passes():
    done = subprocess.run(
        [sys.executable, "-m", "scripts.bench.soak", "--requests", "1000", "--connections", "20"],
        cwd=ROOT,
        env=environment(BENCH_COILD=str(BINARY)),
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE_SECONDS,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1,000 requests" in done.stdout


def test_a_stream_may_be_cut_anywhere(quiet):
    whole = LAST | VERSION | {"text": "ab", "tokens": [97, 98], "logprobs": [-1.5, -2.5]}
    assert quiet.check(JOB, [whole]) == "equal"


@pytest.mark.parametrize(
    "events",
    [
        [],
        [LAST | VERSION],
        [FIRST | VERSION],
        [FIRST, FIRST, LAST | VERSION],
        [FIRST, LAST | VERSION | {"logprobs": [-2.5000002]}],
        [FIRST, LAST | {"weights_version": "2"}],
        [FIRST | {"weights_version": "2"}, LAST | VERSION],
        [FIRST, LAST | VERSION, {"error": {"code": "internal"}}],
        [FIRST | VERSION | {"finish_reason": "cancelled"}],
    ],
)
def test_a_reply_that_differs_from_the_quiet_one_fails(quiet, events):
    with pytest.raises(SoakError):
        quiet.check(JOB, events)


def test_a_cancelled_reply_must_be_the_start_of_the_quiet_one(quiet):
    cancelled = FIRST | VERSION | {"finish_reason": "cancelled"}
    assert quiet.check(JOB, [cancelled], was_cancelled=True) == "cancelled"
    with pytest.raises(SoakError):
        quiet.check(JOB, [cancelled | {"tokens": [98]}], was_cancelled=True)
