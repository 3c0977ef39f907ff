"""Two daemons behind smg, with the settings that coild ships."""

import http.client
import json
import subprocess
from contextlib import ExitStack, closing, contextmanager

import pytest
from harness import PATIENCE_SECONDS, ROOT, fetch, wait_until
from replicas import REQUEST, Replica, bits
from router import Router

KEY = "key-of-the-fleet"
BLOCK_TOKENS = 16


class Fleet:
    def __init__(self, model, folders, stack):
        self.model, self.folders, self.stack = model, folders, stack
        self.replicas = [self.start_replica() for _ in range(2)]
        self.urls = [replica.url() for replica in self.replicas]
        self.router = Router("--worker-urls", *self.urls, key=KEY)
        stack.callback(self.router.close)
        self.router.wait_for_replicas(2)

    def start_replica(self, port=0):
        template = str(ROOT / "tests/harness/templates/bare.jinja")
        folder = self.folders.mktemp("faults")
        replica = Replica(
            self.model, folder, port, COILD_API_KEYS=KEY, COILD_CHAT_TEMPLATE=template
        )
        self.stack.callback(replica.daemon.close)
        return replica

    def replace(self, replica):
        """Starts a new daemon at the address of one that has ended."""
        index = self.replicas.index(replica)
        self.router.wait_for_replicas(1)
        self.replicas[index] = self.start_replica(int(self.urls[index].rpartition(":")[2]))
        self.replicas[index].url()
        self.router.wait_for_replicas(2)

    def tasks(self):
        return sum(replica.tasks() for replica in self.replicas)

    @contextmanager
    def held(self):
        with self.replicas[0].device.held(), self.replicas[1].device.held():
            yield

    def send(self, **fields):
        link = http.client.HTTPConnection("127.0.0.1", self.router.port, timeout=PATIENCE_SECONDS)
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}
        link.request("POST", "/v1/completions", json.dumps(REQUEST | fields), headers)
        return self.stack.enter_context(closing(link))

    def send_and_place(self, **fields):
        """While the devices are held, sends a request and finds the replica that has it."""
        before = {replica: replica.tasks() for replica in self.replicas}
        link = self.send(**fields)
        wait_until(lambda: self.tasks() > sum(before.values()))
        (chosen,) = (replica for replica in self.replicas if replica.tasks() > before[replica])
        return link, chosen

    def direct(self, replica, **fields):
        return bits(fetch(replica.url(), "/v1/completions", REQUEST | fields, KEY)[1])


@pytest.fixture(scope="module")
def fleet(model, tmp_path_factory):
    with ExitStack() as stack:
        yield Fleet(model, tmp_path_factory, stack)


def answer(response):
    text = response.read().decode()
    assert response.status == 200, text
    return bits(text)


def test_the_router_listens_on_loopback_and_asks_for_the_key(fleet):
    sockets = subprocess.run(["ss", "-Hltunp"], capture_output=True, text=True, check=True).stdout
    own = [line for line in sockets.splitlines() if f"pid={fleet.router.process.pid}," in line]
    ports = fleet.router.port, fleet.router.metrics_port
    assert {line.split()[4] for line in own} == {f"127.0.0.1:{port}" for port in ports}
    statuses = [fetch(fleet.router.url, "/v1/completions", REQUEST, key)[0] for key in ("", KEY)]
    assert statuses == [401, 200]


def test_each_turn_of_a_chat_finds_the_turns_before_it_in_the_cache(fleet):
    def ask(messages):
        body = {"model": "tiny", "messages": messages, "max_tokens": 4}
        status, text = fetch(fleet.router.url, "/v1/chat/completions", body, KEY)
        assert status == 200, text
        return json.loads(text)["usage"]

    def prompt_tokens():
        statuses = (replica.daemon.connect().ask("status") for replica in fleet.replicas)
        return [status["totals"]["prompt_tokens"] for status in statuses]

    before = prompt_tokens()
    # With an odd number of chats, round robin would move each of them at every turn.
    chats = {letter: [] for letter in "DEFGHIJKLMNOPQRSTUVWXYZ"}
    lengths = dict.fromkeys(chats, 0)
    for _ in range(4):
        for letter, messages in chats.items():
            messages.append({"role": "user", "content": letter * 60})
            usage = ask(messages)
            whole_blocks = lengths[letter] // BLOCK_TOKENS * BLOCK_TOKENS
            assert usage["prompt_tokens_details"]["cached_tokens"] >= whole_blocks
            lengths[letter] = usage["prompt_tokens"]
            messages.append({"role": "assistant", "content": "Go on."})
    assert all(now > then for now, then in zip(prompt_tokens(), before, strict=True))


def test_a_stream_arrives_as_it_is_made_and_ends_when_its_client_leaves(fleet):
    expected = fleet.direct(fleet.replicas[0])
    assert len(expected[1]) == REQUEST["max_tokens"]
    assert answer(fleet.send(stream=True).getresponse()) == expected

    def cancelled():
        return sum(each.daemon.log().count("outcome=cancelled") for each in fleet.replicas)

    link = fleet.send(stream=True, n=128, max_tokens=1000)
    response = link.getresponse()
    assert response.readline().startswith(b"data: {")
    with fleet.held():
        assert fleet.tasks() > 0
        response.close()
        link.close()
        wait_until(cancelled)
    wait_until(lambda: fleet.tasks() == 0)


def test_killing_a_replica_loses_no_request_that_had_not_begun_to_stream(fleet):
    prompts = [digit * 40 for digit in "01234567"]
    with fleet.held():
        unanswered = {prompt: fleet.send_and_place(prompt=prompt) for prompt in prompts}
        dying = unanswered[prompts[0]][1]
        (staying,) = set(fleet.replicas) - {dying}
        tokenless, chosen = fleet.send_and_place(prompt=prompts[0], stream=True)
        assert chosen is dying
        dying.daemon.process.kill()
        dying.daemon.wait()
        # The router does not know of the death yet, and has some of these prefixes on that replica.
        late = {prompt: fleet.send(prompt=prompt, stream=True) for prompt in prompts}

    for prompt in prompts:
        expected = fleet.direct(staying, prompt=prompt)
        assert answer(unanswered[prompt][0].getresponse()) == expected
        assert answer(late[prompt].getresponse()) == expected
    assert answer(tokenless.getresponse()) == fleet.direct(staying, prompt=prompts[0])
    fleet.replace(dying)


def test_a_stream_that_had_begun_ends_with_an_error_when_its_replica_is_killed(fleet):
    response = fleet.send(stream=True, n=128, max_tokens=1000).getresponse()
    assert response.readline().startswith(b"data: {")
    (dying,) = (replica for replica in fleet.replicas if replica.tasks())
    dying.daemon.process.kill()
    dying.daemon.wait()
    assert '"type":"stream_error"' in response.read().decode()
    fleet.replace(dying)


def test_stopping_a_replica_loses_no_request(fleet):
    prompt = "a prefix that the leaving replica holds"
    with fleet.held():
        running, leaving = fleet.send_and_place(prompt=prompt, stream=True)
        (staying,) = set(fleet.replicas) - {leaving}
        leaving.daemon.process.terminate()
        wait_until(lambda: fetch(leaving.url(), "/health")[0] == 503)
        late = fleet.send(prompt=prompt, stream=True)
        wait_until(staying.tasks)
    expected = fleet.direct(staying, prompt=prompt)
    assert [answer(link.getresponse()) for link in (running, late)] == [expected] * 2
    assert leaving.daemon.wait() == 0
    fleet.replace(leaving)
