"""`coild chat`, on a real terminal."""

import json
import os
import pty
import select
import subprocess
import termios

import pytest
from harness import BINARY, PATIENCE_SECONDS, Daemon, environment, run, wait_until

TEMPLATE = "{% for m in messages %}{{ m.role[0] }}:{{ m.content }};{% endfor %}"
# Every reply is "!!!".
FIXED = ("--max-tokens", 3, "--logit-bias", json.dumps({ord("!"): 100}))


@pytest.fixture(scope="module")
def daemon(model, tmp_path_factory):
    file = tmp_path_factory.mktemp("chat") / "template.jinja"
    file.write_text(TEMPLATE)
    flags = ("--chat-template", file, "--log-prompts", "--log-format", "json", "--aliases", "other")
    started = Daemon("--model", model, *flags, "--context", 128)
    yield started
    started.close()


def prompts(daemon):
    """Those of the requests that got a reply."""
    records = [json.loads(line) for line in daemon.log().splitlines()]
    return [record["prompt"] for record in records if record.get("completion_tokens")]


class Terminal:
    def __init__(self, daemon, home, *flags):
        self.daemon, self.unread = daemon, b""
        self.master, slave = pty.openpty()
        command = [
            "setsid",
            "--ctty",
            BINARY,
            "chat",
            "--connect",
            daemon.addresses()[0],
            *map(str, flags),
        ]
        variables = environment(TERM="xterm", XDG_CACHE_HOME=str(home), LC_ALL="C")
        self.process = subprocess.Popen(
            command, stdin=slave, stdout=slave, stderr=slave, env=variables
        )
        os.close(slave)
        self.expect("> ")

    def expect(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.master], [], [], PATIENCE_SECONDS)[0], self.unread
            self.unread += os.read(self.master, 4096)
        self.unread = self.unread.split(text.encode(), 1)[1]

    def type(self, keys):
        os.write(self.master, keys.encode())

    def turn(self, keys, *notices):
        """Types a turn, and gives the prompt that the daemon saw."""
        before = len(prompts(self.daemon))
        self.type(keys)
        for text in (*notices, "(Cut short", "> "):
            self.expect(text)
        wait_until(lambda: len(prompts(self.daemon)) > before)
        return prompts(self.daemon)[-1]

    def leave(self):
        # Until the editor has switched it, the terminal would take this key for itself.
        wait_until(lambda: not termios.tcgetattr(self.master)[3] & termios.ICANON)
        self.type("\x04")
        assert self.process.wait(PATIENCE_SECONDS) == 0
        os.close(self.master)


def test_lines_are_edited_and_remembered(daemon, tmp_path):
    terminal = Terminal(daemon, tmp_path, *FIXED)
    assert terminal.turn("wrong\x17é東x\x7f\x01a\r") == "u:aé東;"
    terminal.type("dropped\x03")
    terminal.expect("> ")
    assert terminal.turn("b\r") == "u:aé東;a:!!!;u:b;"
    terminal.leave()
    assert (tmp_path / "coild/chat-history").stat().st_mode & 0o777 == 0o600
    terminal = Terminal(daemon, tmp_path, *FIXED)
    assert terminal.turn("\x1b[A\x1b[A\r") == "u:aé東;"
    terminal.leave()


@pytest.mark.parametrize(
    "keys",
    ["\x1b[200~one\rtwo\r\x1b[201~three\r", "one\rtwo\rthree\r", "one\x1b\rtwo\x1b\rthree\r"],
)
def test_pasted_lines_are_one_turn(daemon, keys, tmp_path):
    terminal = Terminal(daemon, tmp_path, *FIXED)
    assert terminal.turn(keys) == "u:one\ntwo\nthree;"
    terminal.leave()


def test_commands_change_the_system_message_and_the_model(daemon, tmp_path):
    terminal = Terminal(daemon, tmp_path, *FIXED)
    for keys, notice in [
        ("/system Be brief\r", "brief"),
        ("/model none\r", "There is no model"),
        ("/model other\r", "(This is"),
    ]:
        terminal.type(keys)
        terminal.expect(notice)
        terminal.expect("> ")
    assert terminal.turn("/usr is what?\r") == "s:Be brief;u:/usr is what?;"
    terminal.leave()


def test_old_turns_are_dropped_with_a_notice(daemon, tmp_path):
    terminal = Terminal(daemon, tmp_path, "--system", "S", *FIXED)
    x, y, z = (letter * 45 for letter in "xyz")
    terminal.turn(x + "\r")
    assert terminal.turn(y + "\r") == f"s:S;u:{x};a:!!!;u:{y};"
    assert terminal.turn(z + "\r", "the oldest turn was dropped") == f"s:S;u:{y};a:!!!;u:{z};"
    terminal.type("w" * 200 + "\r")
    terminal.expect("this model takes 128")
    terminal.expect("> ")
    assert terminal.turn("q\r") == f"s:S;u:{y};a:!!!;u:{z};a:!!!;u:q;"
    terminal.leave()


def test_ctrl_c_stops_a_reply_and_not_the_chat(serve, device, tmp_path):
    (tmp_path / "template").write_text(TEMPLATE)
    daemon = serve(
        "--chat-template", tmp_path / "template", "--log-prompts", "--log-format", "json"
    )
    terminal, client = Terminal(daemon, tmp_path, *FIXED), daemon.connect()
    with device.held():
        terminal.type("a\r")
        wait_until(client.tasks)
        terminal.type("\x03")
        terminal.expect("(Stopped.)")
        terminal.expect("> ")
    assert terminal.turn("b\r") == "u:a;a:;u:b;"
    terminal.leave()


def test_a_question_is_answered_with_the_chats_own_sampling(daemon):
    flags = ("--connect", daemon.addresses()[0], "--seed", 1, "--max-tokens", 40)
    request = {"messages": [{"role": "user", "content": "Why?"}], "seed": 1, "max_tokens": 40}
    client = daemon.connect()
    wanted = client.ask("generate", **request, temperature=0.6, min_p=0.1)["text"]
    assert wanted != client.ask("generate", **request)["text"]
    assert run("chat", *flags, "Why?")[:2] == (0, wanted + "\n")
    own = client.ask("generate", **request, temperature=0.6, top_k=200)["text"]
    assert run("chat", *flags, "--top-k", 200, "Why?")[1] == own + "\n"
