"""A download that is killed, or fills the disk, at each of its steps."""

import hashlib
import shutil
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from disk import FAULTS, at_each_step
from harness import run

COMMIT = "c" * 40


@pytest.fixture(scope="module")
def files(model):
    return {path.name: path.read_bytes() for path in model.iterdir()}


@pytest.fixture(scope="module")
def hub(files):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = files.get(self.path.rsplit("/", 1)[1], b"")
            first = int(self.headers.get("Range", "0").strip("bytes=-"))
            self.send_response(404 if not content else 206 if first else 200)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", len(content) - first)
            self.end_headers()
            return content[first:]

        def do_GET(self):
            with suppress(ConnectionError):
                self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_snapshot_has_only_whole_files_and_the_next_run_completes_it(hub, files, fault, tmp_path):
    cache = tmp_path / "hub"
    folder = cache / "models--owner--tiny"
    variables = {"HF_ENDPOINT": hub, "HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "0"}
    variables |= {"no_proxy": "*", "HF_HOME": str(tmp_path), "HF_TOKEN": ""}
    command = ["pack", "--model", "owner/tiny", "--no-kernels", "--output", tmp_path / "pack"]

    def snapshot():
        return {path.name: path.read_bytes() for path in folder.glob(f"snapshots/{COMMIT}/*")}

    for _ in at_each_step(cache, fault, *command, **variables):
        assert snapshot().items() <= files.items()
        status, _, log = run(*command, **variables)
        assert status == 0, log
        assert snapshot() == files and (folder / "refs/main").read_text() == COMMIT
        assert not list(cache.rglob("*.incomplete"))
        shutil.rmtree(cache)
