"""Runs the real router, through the launcher that coild ships."""

import json
import os
import subprocess
import sys
from pathlib import Path

from harness import ROOT, environment, fetch, wait_until

from scripts.bench.process import free_ports


class Router:
    def __init__(self, *flags: str, key: str) -> None:
        self.key = key
        self.port, self.metrics_port = free_ports(2)
        self.url = f"http://127.0.0.1:{self.port}"
        ports = f"--port={self.port}", f"--prometheus-port={self.metrics_port}"
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.process = subprocess.Popen(
            [ROOT / "config/fleet/router", *flags, *ports],
            env=environment(PATH=path, COILD_API_KEY=key),
        )

    def wait_for_replicas(self, count: int) -> None:
        """Waits until exactly that many are healthy."""

        def healthy() -> int | None:
            assert self.process.poll() is None, "the router has exited"
            try:
                workers = json.loads(fetch(self.url, "/workers", key=self.key)[1])["workers"]
            except ConnectionError:
                return None
            return sum(worker["is_healthy"] for worker in workers)

        wait_until(lambda: healthy() == count)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
