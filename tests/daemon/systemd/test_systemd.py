"""Socket activation and notification, without a service manager."""

import fcntl
import json
import os
import resource
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE_SECONDS, Client, environment, fetch, wait_until

REQUEST = {"prompt": "x", "seed": 1, "max_tokens": 20, "ignore_eos": True}


class Manager:
    """The receiving end of sd_notify."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(path))
        self.socket.settimeout(PATIENCE_SECONDS)
        self.variables = {"NOTIFY_SOCKET": str(path)}

    def until(self, name):
        """The messages up to the first that assigns to `name`."""
        messages = []
        while not messages or name not in messages[-1]:
            lines = self.socket.recv(4096).decode().split("\n")
            messages.append(dict(line.split("=", 1) for line in lines))
        return messages


@pytest.fixture
def manager(tmp_path_factory):
    made = Manager(tmp_path_factory.mktemp("notify") / "s")
    yield made
    made.socket.close()


@pytest.fixture
def passing():
    """Gives the arguments with which a daemon inherits these sockets, as from systemd."""
    copies = []

    def arguments(*sockets):
        ours = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, 100) for each in sockets]
        copies.extend(ours)
        moves = " ".join(f"{3 + i}<&{copy}" for i, copy in enumerate(ours))
        script = f'LISTEN_PID=$$ LISTEN_FDS={len(ours)} exec "$@" {moves}'
        return {"launcher": ["bash", "-c", script, "bash"], "descriptors": ours}

    yield arguments
    for copy in copies:
        os.close(copy)


def test_systemd_hears_of_progress_readiness_reloads_and_the_stop(serve, manager, tmp_path):
    config = tmp_path / "coild.json"
    config.write_text('{"drain_timeout_ms": 500000}')
    daemon = serve("--config", config, "--served-name", "a\nMAINPID=1", **manager.variables)
    *progress, ready = manager.until("READY")
    assert (daemon.folder / "coild.sock").exists()
    assert any(message["STATUS"].startswith("Loading weights: ") for message in progress)
    assert all(int(message["EXTEND_TIMEOUT_USEC"]) >= 60e6 for message in progress)
    assert set(ready) == {"READY", "STATUS"}
    assert ready["STATUS"].startswith("Serving a MAINPID=1 on ")

    config.write_text("{")
    daemon.process.send_signal(signal.SIGHUP)
    reloading, ready = manager.until("READY")
    assert (reloading["RELOADING"], "refused" in ready["STATUS"]) == ("1", True)

    daemon.process.terminate()
    assert int(manager.until("STOPPING")[-1]["EXTEND_TIMEOUT_USEC"]) > 500e6
    assert daemon.wait() == 0


def test_the_watchdog_is_fed_when_idle_and_not_while_a_cycle_is_stuck(serve, device, manager):
    daemon = serve(WATCHDOG_USEC="40000", **manager.variables)
    manager.until("READY")
    for _ in range(3):
        manager.until("WATCHDOG")
    client = daemon.connect()
    with device.held():
        client.send(op="generate", **REQUEST)
        manager.socket.settimeout(0.3)
        with pytest.raises(TimeoutError):  # Once the beats from before the cycle have been read.
            for _ in range(1000):
                manager.until("WATCHDOG")
        assert daemon.connect().ask("status")["cycles_queued"] > 0
    manager.socket.settimeout(PATIENCE_SECONDS)
    manager.until("WATCHDOG")
    assert len(client.read()["tokens"]) == 20


def test_the_watchdogs_signal_ends_the_daemon(serve):
    daemon = serve()
    daemon.connect().ask("generate", **REQUEST)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_CORE, (0, 0))
    daemon.process.send_signal(signal.SIGABRT)
    assert daemon.wait() == -signal.SIGABRT


def test_systemd_socket_activate_starts_it_for_both_protocols(serve, device, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    kept = [*environment(), *device.variables, "COILD_MODEL", "XDG_RUNTIME_DIR"]
    daemon = serve(
        launcher=[
            *("systemd-socket-activate", "-l", f"{folder}/s", "-l", f"{folder}/h"),
            *("--fdname=socket:http", *(f"--setenv={name}" for name in kept)),
        ]
    )
    daemon.wait_for_log(f"{folder}/h as 4")
    web = Client(f"unix:{folder}/h")
    daemon.clients += [web, Client(f"unix:{folder}/s")]
    web.socket.sendall(b"GET /health HTTP/1.0\r\n\r\n")
    assert len(daemon.clients[1].ask("generate", **REQUEST)["tokens"]) == 20
    assert web.lines.readline().split()[1] == b"200"
    assert not (daemon.folder / "coild.sock").exists()


def test_clients_that_connect_during_a_restart_wait_and_are_served(
    serve, device, passing, tmp_path_factory
):
    path = str(tmp_path_factory.mktemp("run") / "s")
    with (
        socket.create_server(path, family=socket.AF_UNIX) as unix,
        socket.create_server(("127.0.0.1", 0)) as web,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        ThreadPoolExecutor() as pool,
    ):
        url = f"http://127.0.0.1:{web.getsockname()[1]}"
        address = f"tcp:127.0.0.1:{tcp.getsockname()[1]}"
        inherit = passing(unix, web, tcp)
        old = serve("--served-name", "old", "--listen", address, **inherit)
        assert old.addresses(3) == [f"unix:{path}", url, address]
        running = old.connect()
        with device.held():
            running.send(op="generate", **REQUEST)
            wait_until(running.tasks)
            old.process.terminate()
            old.wait_for_log("Stopping")
            waiting = [Client(f"unix:{path}"), Client(address)]
            for client in waiting:
                client.send(op="status")
            models = pool.submit(fetch, url, "/v1/models")
        assert len(running.read()["tokens"]) == 20
        assert old.wait() == 0

        new = serve("--served-name", "new", "--listen", address, **inherit)
        new.clients += waiting
        assert [client.read()["model"] for client in waiting] == ["new", "new"]
        assert json.loads(models.result()[1])["data"][0]["id"] == "new"
        assert new.connect().ask("status")["model"] == "new", "the socket's file is still there"


def test_a_passed_socket_of_the_wrong_kind_is_refused(serve, passing):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams:
        daemon = serve(**passing(datagrams))
        assert (daemon.wait(), "ListenStream" in daemon.log()) == (2, True)
