"""Daemons that a test puts behind a proxy, and a request that each answers with the same bits."""

import json
import re
from pathlib import Path

from harness import Daemon, Device

REQUEST = {"model": "tiny", "prompt": "x", "seed": 7, "max_tokens": 20, "logprobs": 0}
REQUEST |= {"ignore_eos": True}


def bits(answer: str) -> tuple[str, list[float]]:
    """The text and the log-probabilities of a completion, streamed or not."""
    chunks = re.findall(r"^data: (\{.*)$", answer, re.MULTILINE) or [answer]
    choices = [choice for chunk in chunks for choice in json.loads(chunk)["choices"]]
    logprobs = [value for choice in choices for value in choice["logprobs"]["token_logprobs"]]
    return "".join(choice["text"] for choice in choices), logprobs


class Replica:
    def __init__(self, model: Path, folder: Path, port: int = 0, **variables: str) -> None:
        self.device = Device(folder)
        flags = ("--model", model, "--served-name", "tiny", "--http", f"127.0.0.1:{port}")
        self.daemon = Daemon(*flags, **self.device.variables, **variables)

    def url(self) -> str:
        return self.daemon.addresses(2)[1]

    def tasks(self) -> int:
        return (self.daemon.clients or [self.daemon.connect()])[0].tasks()
