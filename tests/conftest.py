import pytest

pytest.register_assert_rewrite("harness")

from harness import Daemon, Device  # noqa: E402
from tiny_model import TinyModel  # noqa: E402


@pytest.fixture(scope="session")
def reference():
    return TinyModel()


@pytest.fixture(scope="session")
def model(reference, tmp_path_factory):
    return reference.write(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="session")
def shared_device(tmp_path_factory):
    return Device(tmp_path_factory.mktemp("faults"))


@pytest.fixture(scope="session")
def shared_daemon(model, shared_device, tmp_path_factory):
    """Most tests share this daemon, since one takes a while to start under the sanitizers."""
    started = Daemon(
        *("--model", model, "--served-name", "tiny", "--max-tasks", 8),
        *("--listen", f"unix:{tmp_path_factory.mktemp('run')}/s", "--listen", "tcp:127.0.0.1:0"),
        **shared_device.variables,
    )
    yield started
    started.close()


@pytest.fixture
def daemon(shared_daemon):
    """The shared daemon. After each test, its tasks and their blocks must all be gone."""
    yield shared_daemon
    shared_daemon.close_clients()
    shared_daemon.connect().wait_until_idle()
    shared_daemon.close_clients()


@pytest.fixture
def client(daemon):
    return daemon.connect()


@pytest.fixture
def device(tmp_path_factory):
    """The device of the daemons that `serve` starts."""
    return Device(tmp_path_factory.mktemp("faults"))


@pytest.fixture
def serve(model, device):
    """Starts a daemon for one test; on the tiny model, unless a flag names another."""
    daemons = []

    def start(*flags, **variables):
        daemons.append(Daemon(*flags, COILD_MODEL=str(model), **device.variables, **variables))
        return daemons[-1]

    yield start
    for started in daemons:
        started.close()
