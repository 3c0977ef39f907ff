import pytest

pytest.register_assert_rewrite("web")

from harness import Daemon  # noqa: E402
from web import Web  # noqa: E402


@pytest.fixture(scope="session")
def launch(model, shared_device):
    """Starts a daemon on the tiny model, unless a flag names another. The caller closes it."""

    def start(*flags):
        variables = shared_device.variables | {"COILD_MODEL": str(model)}
        return Daemon("--http", "127.0.0.1:0", "--served-name", "org/tiny", *flags, **variables)

    return start


@pytest.fixture(scope="session")
def shared_web(launch):
    daemon = launch("--max-tasks", 8, "--http-ping-ms", 20)
    yield Web(daemon)
    daemon.close()


@pytest.fixture
def web(shared_web):
    """The shared daemon. After each test, its tasks and their blocks must all be gone."""
    yield shared_web
    shared_web.close_wires()
    shared_web.daemon.connect().wait_until_idle()
    shared_web.daemon.close_clients()


@pytest.fixture
def serve_web(launch):
    """Starts a daemon for one test."""
    started = []

    def start(*flags):
        started.append(Web(launch(*flags)))
        return started[-1]

    yield start
    for each in started:
        each.close_wires()
        each.daemon.close()
