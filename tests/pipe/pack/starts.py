"""Starting daemons, and telling whether the driver compiled anything for them."""

from contextlib import contextmanager

from harness import Daemon

PROMPT = [(37 * i + 11) % 256 for i in range(40)]


@contextmanager
def serving(model, *flags, **variables):
    daemon = Daemon("--model", model, *flags, POCL_DEBUG="general", **variables)
    try:
        daemon.addresses()
        yield daemon
    finally:
        daemon.close()


def compiled(daemon):
    """Whether PoCL has said that it made machine code."""
    return "Built a" in daemon.log()


def score(daemon):
    reply = daemon.connect().ask("score", prompt=PROMPT)
    return {key: reply[key] for key in ("logprobs", "weights_version", "fingerprint")}
