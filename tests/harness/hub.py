"""A hub on a loopback port, for downloads."""

import hashlib
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

COMMIT = "c" * 40


class Hub(ThreadingHTTPServer):
    def __init__(self, repositories: dict[str, dict[str, bytes]]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.repositories = repositories
        self.requests: list[tuple[str, str, int]] = []  # The method, the path and the first byte.

    def variables(self, home: Path) -> dict[str, str]:
        return {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_HUB_OFFLINE": "0",
            "HF_TOKEN": "",
            "no_proxy": "*",
            "COILD_SERVE_PULLED": "true",
        }

    def content(self, path: str) -> bytes:
        if path.startswith("/api/models/"):
            files = self.repositories.get(path.removeprefix("/api/models/").split("/revision/")[0])
            listing = {"sha": COMMIT, "siblings": [{"rfilename": name} for name in files or ()]}
            return json.dumps(listing).encode() if files else b""
        repository, rest = path[1:].split("/resolve/")
        return self.repositories.get(repository, {}).get(rest.split("/", 1)[1], b"")


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = self.server.content(self.path)
        first = int(self.headers.get("Range", "0").strip("bytes=-"))
        self.server.requests.append((self.command, self.path, first))
        self.send_response(404 if not content else 206 if first else 200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", len(content) - first)
        self.end_headers()
        return content[first:]

    def do_GET(self):
        with suppress(ConnectionError):
            self.wfile.write(self.do_HEAD())


@contextmanager
def serve_hub(repositories: dict[str, dict[str, bytes]]) -> Iterator[Hub]:
    with Hub(repositories) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        try:
            yield hub
        finally:
            hub.shutdown()
