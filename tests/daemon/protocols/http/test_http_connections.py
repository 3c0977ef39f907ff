"""HTTP's framing, its limits, and clients that are slow or gone."""

import json
import select
import socket

import pytest
from harness import wait_until
from web import ENDLESS, Web, message

TEXT = json.dumps({"prompt": "abc"}).encode()
SHORT = {"prompt": "x", "max_tokens": 3, "ignore_eos": True}
HEALTH = message("GET", "/health")
CHUNKED = message("POST", "/tokenize", Transfer_Encoding="chunked")


@pytest.fixture(scope="module")
def strict(launch):
    """A daemon with limits that a test can reach."""
    timeouts = [f"--http-{part}-timeout-ms=500" for part in ("header", "body", "idle")]
    daemon = launch(*timeouts, "--max-tasks=2", "--max-queue=1", "--max-line-bytes=1024")
    started = Web(daemon)
    yield started
    started.close_wires()
    daemon.close()


def generated(web):
    return web.status()["totals"]["generated_tokens"]


def test_one_connection_carries_requests_in_order(web):
    requests = [
        message("POST", "/v1/completions", SHORT | {"stream": True}),
        message("POST", "/tokenize", b"{"),
        message("GET", "/nothing"),
        message("POST", "/tokenize", TEXT) + b"\r\n",
        message("GET", "/health", Connection="close"),
    ]
    wire = web.connect().send(b"".join(requests))
    assert wire.read().events()[-1]["choices"][0]["finish_reason"] == "length"
    assert wire.read().error() == (400, "invalid_json")
    assert wire.read().status == 404
    assert wire.read().json()["tokens"] == [257]
    assert wire.read().headers["Connection"] == "close"
    assert wire.ended()


@pytest.mark.parametrize("body", [TEXT, b""])
def test_a_chunked_request_may_arrive_byte_by_byte(web, body):
    chunks = [b"%x;a=b\r\n%s\r\n" % (len(part), part) for part in (body[:5], body[5:]) if part]
    wire = web.connect()
    for byte in CHUNKED + b"".join(chunks) + b"0\r\n" + b"Trailer: x\r\n" * bool(body) + b"\r\n":
        wire.send(bytes([byte]))
        web.status()  # The daemon has then seen that byte alone.
    assert wire.read().json().get("tokens") == ([257] if body else None)
    assert wire.send(HEALTH).read().status == 200


def test_a_client_that_expects_100_is_told_to_go_on_or_not_to(web):
    head = {"Expect": "100-Continue", "Content_Length": len(TEXT)}
    wire = web.connect().send(message("POST", "/tokenize", **head))
    assert wire.read_head().status == 100
    assert wire.send(TEXT).read().json()["tokens"] == [257]

    wire.send(message("POST", "/tokenize", **head | {"Content_Length": 1 << 30}))
    assert wire.read().error() == (413, "too_large")
    assert wire.ended()


def test_head_has_the_length_and_no_body(web):
    wire = web.connect().send(message("HEAD", "/health") + HEALTH)
    assert int(wire.read_head().headers["Content-Length"]) == len(wire.read().body) > 0


@pytest.mark.parametrize("target", [b"/health", b"/health?probe", b"http://localhost/health"])
def test_a_probe_may_be_http_1_0_with_no_host_and_half_close(web, target):
    wire = web.connect().send(b"GET %s HTTP/1.0\r\n\r\n" % target)
    wire.socket.shutdown(socket.SHUT_WR)
    assert wire.read().status == 200
    assert wire.ended()


def test_a_stream_to_http_1_0_has_no_chunks(web):
    request = message("POST", "/v1/completions", SHORT | {"stream": True}, Connection="keep-alive")
    response = web.connect().send(request.replace(b"HTTP/1.1", b"HTTP/1.0")).read()
    assert "Transfer-Encoding" not in response.headers
    assert response.events()[-1]["choices"][0]["finish_reason"] == "length"


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b'{"op":"status"}\n', 400),
        (b"\x16\x03\x01\x02\x00\x01", 400),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
        (message("POST", "/tokenize", TEXT, Content_Length=-1), 400),
        (message("POST", "/tokenize", TEXT, Transfer_Encoding="chunked"), 400),
        (message("GET", "/health", Transfer_Encoding="gzip") + HEALTH, 400),
        (CHUNKED + b"zz\r\n", 400),
        (CHUNKED + b"900000\r\n", 413),
        (CHUNKED + b"1;" + b"x" * 100_000, 431),
        (message("GET", "/" + "x" * 100_000), 431),
        (message("GET", "/health", **{f"X{i}": "y" for i in range(5000)}), 431),
        (message("POST", "/tokenize", b"x" * (9 << 20)), 413),
        (message("POST", "/nothing", HEALTH), 404),
    ],
    ids=lambda value: value[:24] if isinstance(value, bytes) else None,
)
def test_a_request_that_is_not_read_to_its_end_gets_one_answer_and_no_more(web, data, status):
    wire = web.connect().send(data)
    assert wire.read().error()[0] == status
    assert wire.ended()


@pytest.mark.parametrize("body", [b"", b"[]", b'{"prompt":"\xff"}', b'{"prompt":"\\ud800"}'])
def test_a_body_that_is_no_json_object_is_a_bad_request(web, body):
    assert web.ask("POST", "/v1/completions", body).status == 400


def test_a_request_that_is_cut_short_is_not_run(web):
    wire = web.connect().send(message("POST", "/tokenize", TEXT, Content_Length=100))
    wire.socket.shutdown(socket.SHUT_WR)
    assert wire.read().error() == (400, "invalid_request")


def test_a_waiting_stream_gets_comment_lines(web, shared_device):
    with shared_device.held():
        wire = web.start(stream=True, **SHORT)
        head = wire.read_head()
        assert [wire.read_chunk() for _ in range(2)] == [b": waiting\n\n"] * 2
    assert wire.read_body(head).events()[-1]["choices"][0]["finish_reason"] == "length"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("how", ["close", "half-close"])
@pytest.mark.parametrize("phase", ["prompt", "decoding"])
def test_a_client_that_leaves_frees_its_tasks(web, shared_device, phase, how, stream):
    request = ENDLESS | {"prompt": ["x", "y"], "stream": stream}
    if phase == "decoding":
        before = generated(web)
        wire = web.start(**request)
        wait_until(lambda: generated(web) > before)
    with shared_device.held():
        if phase == "prompt":
            wire = web.start(**request)
            wait_until(lambda: web.tasks() == 256)
        wire.close() if how == "close" else wire.socket.shutdown(socket.SHUT_WR)
        wait_until(lambda: web.status()["tasks"]["waiting"] == 0)
        status = web.status()
    web.daemon.connect().wait_until_idle()
    assert web.status()["totals"]["cycles"] <= status["totals"]["cycles"] + status["depth"]
    if how == "half-close":
        response = wire.read()
        last = response.events()[-1] if stream else response.json()
        assert last["error"]["code"] == "cancelled"


def test_a_stream_that_is_not_read_pauses_and_then_goes_on(web):
    request = ENDLESS | {"n": 32, "max_tokens": 400, "logprobs": 20, "seed": 1}
    wire = web.start(stream=True, **request)
    web.daemon.connect().wait_until_paused()
    assert web.complete(**SHORT)["usage"]["completion_tokens"] == 3
    parts = [chunk["choices"][0] for chunk in wire.read().events()]
    assert sum(len(part["logprobs"]["tokens"]) for part in parts) == 32 * 400
    text = "".join(part["text"] for part in parts if part["index"] == 0)
    assert text == web.complete(**request | {"n": 1})["choices"][0]["text"]


def test_a_deadline_ends_a_stream_that_is_not_read(web):
    # The echoes alone are more than the socket holds.
    request = ENDLESS | {"prompt": [5] * 400, "echo": True, "logprobs": 20, "timeout_ms": 1500}
    before = web.daemon.log().count("outcome=deadline_exceeded")
    wire = web.start(stream=True, **request)
    web.daemon.wait_for_log("outcome=deadline_exceeded", before + 1)
    wait_until(lambda: web.tasks() == 0)
    assert wire.read().events()[-1]["error"]["code"] == "deadline_exceeded"


def test_a_client_that_never_reads_is_dropped(serve_web):
    web = serve_web("--http-idle-timeout-ms=500")
    web.start(stream=True, logprobs=20, **ENDLESS)
    web.daemon.wait_for_log("outcome=cancelled")
    wait_until(lambda: web.status()["connections"] == 1)


def test_slow_headers_time_out_though_they_keep_coming(strict):
    wire = strict.connect().send(b"GET /health HTTP/1.1\r\n")
    while not select.select([wire.socket], [], [], 0.02)[0]:
        wire.send(b"X: y\r\n")
    response = wire.read()
    assert response.error() == (408, "request_timeout")
    assert "http_header_timeout_ms" in response.json()["error"]["message"]


def test_slow_bodies_and_idle_connections_time_out(strict):
    silent, idle = strict.connect(), strict.connect().send(HEALTH)
    slow = strict.connect().send(message("POST", "/tokenize", TEXT)[:-1])
    assert "http_body_timeout_ms" in slow.read().json()["error"]["message"]
    assert idle.read().status == 200
    assert silent.ended() and idle.ended() and slow.ended()


def test_the_timeouts_leave_a_running_request_alone(strict, shared_device):
    with shared_device.held():
        wire = strict.start(**SHORT)
        assert strict.connect().ended()
    assert wire.read().status == 200


def test_chunks_count_towards_the_bodys_limit_together(strict):
    wire = strict.connect().send(CHUNKED + (b"100\r\n" + b" " * 256 + b"\r\n") * 5)
    assert wire.read().error() == (413, "too_large")


def test_a_full_queue_says_when_to_retry_and_a_hopeless_request_does_not(strict, shared_device):
    with shared_device.held():
        wire = strict.start(n=3, **SHORT)
        wait_until(lambda: strict.tasks() == 3)
        response = strict.post(stream=True, **SHORT)
        assert response.error() == (429, "overloaded")
        assert response.headers["Retry-After"] == "1"
    assert wire.read().status == 200
    assert strict.post(prompt=["x"] * 4).error() == (400, "invalid_request")


def test_a_connection_too_many_gets_429(serve_web):
    web = serve_web("--max-connections=1")
    assert web.connect().send(HEALTH).read().status == 200
    assert web.connect().read().error() == (429, "too_many_connections")


def test_a_drain_finishes_what_has_begun_and_sends_the_rest_elsewhere(serve_web, shared_device):
    web = serve_web()
    idle = web.connect().send(HEALTH)
    assert idle.read().status == 200
    with shared_device.held():
        whole, stream = web.start(**SHORT), web.start(stream=True, **SHORT)
        half_sent = web.connect().send(message("POST", "/tokenize", TEXT)[:-1])
        wait_until(lambda: web.tasks() == 2)
        web.daemon.process.terminate()
        assert idle.ended()
        assert web.ask("GET", "/health").error() == (503, "shutting_down")
        assert web.post(**SHORT).error() == (503, "shutting_down")
        assert web.ask("GET", "/metrics").status == 200
        assert half_sent.send(TEXT[-1:]).read().json()["tokens"] == [257]
    response = whole.read()
    assert (response.status, response.headers["Connection"]) == (200, "close")
    assert stream.read().events()[-1]["choices"][0]["finish_reason"] == "length"
    assert web.daemon.wait() == 0


def test_what_outlasts_the_drain_gets_an_error(serve_web, shared_device):
    web = serve_web("--drain-timeout-ms=0")
    with shared_device.held():
        whole, stream = web.start(**SHORT), web.start(stream=True, **SHORT)
        wait_until(lambda: web.tasks() == 2)
        web.daemon.process.terminate()
        assert whole.read().error() == (503, "shutting_down")
        assert stream.read().events()[-1]["error"]["code"] == "shutting_down"
    assert web.daemon.wait() == 0
