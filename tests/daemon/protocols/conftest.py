import pytest

pytest.register_assert_rewrite("web")

from harness import Daemon  # noqa: E402
from scripted import Scripted  # noqa: E402
from web import MODEL, Web  # noqa: E402


@pytest.fixture(scope="session")
def launch(model, shared_device):
    """Starts a daemon on the tiny model, unless a flag names another. The caller closes it."""

    def start(*flags):
        variables = shared_device.variables | {"COILD_MODEL": str(model)}
        return Daemon("--http", "127.0.0.1:0", "--served-name", MODEL, *flags, **variables)

    return start


@pytest.fixture(scope="session")
def shared_web(launch, tmp_path_factory):
    template = tmp_path_factory.mktemp("chat") / "template.jinja"
    template.write_text(
        "{% for m in messages %}{{ m.role }}:{{ m.content }}<|endoftext|>{% endfor %}"
        "{% if add_generation_prompt %}reply:{% endif %}"
    )
    daemon = launch("--max-tasks", 8, "--http-ping-ms", 20, "--chat-template", template)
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


@pytest.fixture(scope="session")
def thinker(launch, model, tmp_path_factory):
    """A daemon whose model thinks, calls tools and fills in the middle."""
    markers = ["<think>", "</think>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]
    started = Scripted(launch, model, tmp_path_factory.mktemp("thinker"), "thinking", markers)
    yield started
    started.daemon.close()
