"""A private daemon with the tests' tiny random models, on a Unix socket and on HTTP.

With such models, nearly all of a request's cost is the daemon's own.
"""

import http.client
import json
import resource
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scripts.bench.daemon import Daemon
from scripts.bench.process import REPLY_TIMEOUT_S, REPOSITORY, free_ports
from tests.harness.tiny_model import TinyModel
from tests.reference.tiny_encoders import begin_encoder
from tests.reference.tiny_families import write_family, write_model

TEMPLATE = REPOSITORY / "tests/harness/templates/tagged.jinja"


def chat_model(folder: Path, family: str = "gpt2", seed: int = 1) -> dict[str, Any]:
    """Writes a model into a new folder, and returns its item of the config's `models`."""
    folder.mkdir()
    TinyModel(seed).write(folder)
    if family != "gpt2":
        write_family(family, folder)
    return {"model": str(folder), "chat_template": str(TEMPLATE)}


def encoder(folder: Path) -> dict[str, Any]:
    return {"model": str(write_model(folder, *begin_encoder("bert", folder)))}


class TinyDaemon(Daemon):
    def __init__(self, models: Mapping[str, Any], flags: Sequence[str] = ()) -> None:
        """The first of `models` is the default. This process may then open as many files as the
        system lets it, since each connection is one."""
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        (self.port,) = free_ports(1)
        own = ["--models", json.dumps(models), "--http", f"127.0.0.1:{self.port}"]
        super().__init__(next(iter(models)), [*own, *flags], {"COILD_SERVE_PULLED": "false"})

    def connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(self.socket_path)  # A blocking connect waits when the backlog is full.
        connection.settimeout(REPLY_TIMEOUT_S)
        return connection

    def connect_http(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, REPLY_TIMEOUT_S)
