"""Two daemons behind HAProxy, with the config that coild ships."""

import http.client
import json
import os
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from harness import PATIENCE_SECONDS, ROOT, fetch, wait_until
from replicas import REQUEST, Replica, bits


class Balancer:
    def __init__(self, replicas, folder):
        pem = folder / "coild.pem"
        openssl = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
        names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout -"
        pem.write_bytes(
            subprocess.run(f"{openssl} {names}".split(), capture_output=True, check=True).stdout
        )
        self.tls = ssl.create_default_context(cafile=pem)

        with socket.create_server(("127.0.0.1", 0)) as front:
            self.port = front.getsockname()[1]
            config = (ROOT / "config" / "haproxy.cfg").read_text()
            for old, new in {
                ":443": f"fd@{front.fileno()}",
                "/etc/haproxy/coild.pem": str(pem),
                "192.0.2.1:8080": replicas[0].url().removeprefix("http://"),
                "192.0.2.2:8080": replicas[1].url().removeprefix("http://"),
                "/dev/log": "stderr",
                "user haproxy": "",
                "group haproxy": "",
                "maxconn 4096": "maxconn 100",
            }.items():
                assert config.count(old) == 1, old
                config = config.replace(old, new)
            (folder / "haproxy.cfg").write_text(config)
            self.process = subprocess.Popen(
                ["haproxy", "-db", "-f", folder / "haproxy.cfg"],
                pass_fds=[front.fileno()],
                env=os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin"},
            )

    def send(self, stream):
        link = http.client.HTTPSConnection(
            "127.0.0.1", self.port, timeout=PATIENCE_SECONDS, context=self.tls
        )
        body = json.dumps(REQUEST | {"stream": stream})
        link.request("POST", "/v1/completions", body, {"Content-Type": "application/json"})
        return link


def answer(link):
    with closing(link):
        response = link.getresponse()
        assert response.status == 200
        return bits(response.read().decode())


@pytest.fixture
def replicas(model, tmp_path_factory):
    started = [Replica(model, tmp_path_factory.mktemp("faults")) for _ in range(2)]
    yield started
    for replica in started:
        replica.daemon.close()


@pytest.fixture
def balancer(replicas, tmp_path):
    started = Balancer(replicas, tmp_path)
    yield started
    started.process.kill()
    started.process.wait()


@pytest.fixture
def expected(replicas):
    """The seeded request gives the same bits from either replica."""
    one, two = (bits(fetch(each.url(), "/v1/completions", REQUEST)[1]) for each in replicas)
    assert one == two
    assert len(one[1]) == 20
    return one


def test_draining_a_replica_under_load_loses_no_request(replicas, balancer, expected):
    leaving = replicas[0]
    answers, enough = [], threading.Event()

    def keep_asking(stream):
        while not enough.is_set():
            answers.append(answer(balancer.send(stream)))

    def wait_for_answers(count):
        goal = len(answers) + count
        wait_until(lambda: len(answers) >= goal or any(each.done() for each in clients))

    with ThreadPoolExecutor(8) as pool:
        try:
            with leaving.device.held():
                clients = [pool.submit(keep_asking, i % 2 == 0) for i in range(8)]
                wait_until(leaving.tasks)
                leaving.daemon.process.terminate()
                wait_until(lambda: fetch(leaving.url(), "/health")[0] == 503)
                wait_for_answers(10)
            assert leaving.daemon.wait() == 0
            wait_for_answers(10)
        finally:
            enough.set()
    for client in clients:
        client.result()
    assert answers == [expected] * len(answers)
    assert "outcome=ok" in leaving.daemon.log().partition("Stopping")[2]


def test_killing_a_replica_loses_no_request_without_a_token_yet(replicas, balancer, expected):
    dying, staying = replicas

    def send_six(stream):
        links, before = [], dying.tasks() + staying.tasks()
        for count in range(before + 1, before + 7):
            links.append(balancer.send(stream))
            wait_until(lambda count=count: dying.tasks() + staying.tasks() == count)
        return links

    with dying.device.held(), staying.device.held():
        unanswered = send_six(stream=True) + send_six(stream=False)
        assert dying.tasks() == 6, "the balancer goes by the least connections"
        dying.daemon.process.kill()
        dying.daemon.wait()
        unanswered += [balancer.send(stream) for stream in (True, False, True, False)]
    assert [answer(link) for link in unanswered] == [expected] * 16
