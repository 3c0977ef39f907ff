"""The jobs of `scaling`. Each takes a size, and a tag that keeps any cache from having seen it."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scripts.bench.daemon import binary
from scripts.bench.process import peak_bytes_of
from scripts.bench.tiny import TinyDaemon

ENCODER = "encoder"
SENTENCE = "The keeper lit a lamp, café 🐈 123.\n"
ONE_TOKEN = {"prompt": "a", "max_tokens": 1}


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float = 0
    peak_bytes: int = 0


# A job that starts a process of its own returns what that cost.
Job = Callable[[TinyDaemon, int, str], Cost | None]
Body = Callable[[int, str], dict[str, Any]]


def op(name: str, body: Body) -> Job:
    def job(daemon: TinyDaemon, size: int, tag: str) -> None:
        daemon.request(name, **body(size, tag))

    return job


def post(path: str, body: Body) -> Job:
    def job(daemon: TinyDaemon, size: int, tag: str) -> None:
        with closing(daemon.connect_http()) as link:
            link.request("POST", path, json.dumps(body(size, tag)))
            response = link.getresponse()
            answer = response.read()
        if response.status != 200:
            raise daemon.failure(f"refused {path}: {answer!r}")

    return job


def names(count: int, tag: str) -> list[str]:
    return [f"{tag}{number:05}" for number in range(count)]


def turns(count: int, tag: str) -> list[dict[str, Any]]:
    return [
        {"role": "assistant" if (count - number) % 2 == 0 else "user", "content": name + SENTENCE}
        for number, name in enumerate(names(count, tag))
    ]


def calls_and_results(count: int, tag: str) -> dict[str, Any]:
    messages = turns(1, tag)
    for name in names(count, tag):
        call = {"id": name, "function": {"name": "f", "arguments": '{"a": 1}'}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": name, "content": "1"})
    return {"messages": messages, "tools": [{"type": "function", "function": {"name": "f"}}]}


def schema(properties: int, tag: str, are_required: bool = True) -> dict[str, Any]:
    keys = names(properties, tag)
    return {
        "type": "object",
        "properties": {key: {"type": "integer"} for key in keys},
        "required": keys if are_required else [],
        "additionalProperties": False,
    }


def with_schema(content: dict[str, Any]) -> dict[str, Any]:
    return ONE_TOKEN | {"response_format": {"type": "json_schema", "schema": content}}


def with_tools(count: int, tag: str, choice: str) -> dict[str, Any]:
    functions = [{"name": name, "parameters": schema(2, name)} for name in names(count, tag)]
    return {
        "messages": turns(1, tag),
        "tools": [{"type": "function", "function": function} for function in functions],
        "tool_choice": choice,
        "truncate_prompt_tokens": 16,
        "max_tokens": 1,
    }


def stop_strings(count: int, tag: str) -> dict[str, Any]:
    stop = [name * 100 for name in names(count, tag)]
    return {"prompt": "a", "max_tokens": 64, "ignore_eos": True, "stop": stop}


def grammar(rules: int, tag: str) -> dict[str, Any]:
    root = "root ::= " + " ".join(f"r{number}" for number in range(rules))
    parts = [f'r{number} ::= "{name}" [a-z]?' for number, name in enumerate(names(rules, tag))]
    return ONE_TOKEN | {"grammar": "\n".join([root, *parts])}


def generate_on(daemon: TinyDaemon, connections: int, prompts: list[str]) -> None:
    """Sends every prompt on each connection before it reads any reply."""
    requests = [{"id": p, "op": "generate", "prompt": p, "max_tokens": 1} for p in prompts]
    text = "".join(json.dumps(request) + "\n" for request in requests).encode()
    with ExitStack() as stack:
        opened = [stack.enter_context(daemon.connect()) for _ in range(connections)]
        for connection in opened:
            connection.sendall(text)
        for connection in opened:
            with connection.makefile("rb") as lines:
                for _ in prompts:
                    if "error" in (reply := json.loads(lines.readline())):
                        raise daemon.failure(f"refused generate: {reply['error']}")


def batch_file(daemon: TinyDaemon, lines: int, tag: str) -> Cost:
    with tempfile.TemporaryDirectory(prefix="coild-scaling-") as folder:
        requests, results = Path(folder, "requests"), Path(folder, "results")
        with requests.open("w") as file:
            for name in names(lines, tag):
                line = {"custom_id": name, "method": "POST", "url": "/v1/completions"}
                print(json.dumps(line | {"body": ONE_TOKEN | {"prompt": name}}), file=file)
        url = f"http://127.0.0.1:{daemon.port}"
        command: list[str | Path] = [binary(), "batch", "--url", url, requests, results]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
            # The peak that wait4 reports is at least this script's own size, so it is sampled.
            peak = 0
            while (ended := os.wait4(child.pid, os.WNOHANG))[0] == 0:
                peak = max(peak, peak_bytes_of(child.pid))
                time.sleep(0.002)
            summary = child.communicate()[0]
        if ended[1] != 0 or "; 0 have an error" not in summary:
            raise daemon.failure(f"did not answer a batch job, which said {summary!r}")
        return Cost(ended[2].ru_utime + ended[2].ru_stime, peak)


# Each row's usual size is large enough that its work outweighs a request's fixed cost, and at most
# a tenth of the daemon's limit.
JOBS: dict[str, tuple[int, Job]] = {
    "text-bytes": (200_000, op("tokenize", lambda n, tag: {"text": tag + SENTENCE * (n // 39)})),
    "word-bytes": (100_000, op("tokenize", lambda n, tag: {"text": tag + "abc" * (n // 3)})),
    "detokenized-tokens": (50_000, op("detokenize", lambda n, _: {"tokens": [97] * n})),
    "chat-messages": (1000, op("tokenize", lambda n, tag: {"messages": turns(n, tag)})),
    "responses-items": (
        1000,
        post("/v1/responses/input_tokens", lambda n, tag: {"input": turns(n, tag)}),
    ),
    "anthropic-messages": (
        1000,
        post("/v1/messages/count_tokens", lambda n, tag: {"messages": turns(n, tag)}),
    ),
    "earlier-calls": (400, post("/tokenize", calls_and_results)),
    "template-variables": (
        2000,
        op(
            "tokenize",
            lambda n, tag: {
                "messages": turns(1, tag),
                "chat_template_kwargs": dict.fromkeys(names(n, tag), 1),
            },
        ),
    ),
    "listed-tools": (50, op("generate", lambda n, tag: with_tools(n, tag, "auto"))),
    "enforced-tools": (20, op("generate", lambda n, tag: with_tools(n, tag, "required"))),
    "stop-strings": (6, op("generate", stop_strings)),
    "required-properties": (50, op("generate", lambda n, tag: with_schema(schema(n, tag)))),
    "optional-properties": (20, op("generate", lambda n, tag: with_schema(schema(n, tag, False)))),
    "choices": (400, op("generate", lambda n, tag: ONE_TOKEN | {"choice": names(n, tag)})),
    "grammar-rules": (100, op("generate", grammar)),
    "prompts": (200, op("generate", lambda n, tag: {"prompts": names(n, tag), "max_tokens": 1})),
    "embedding-inputs": (
        200,
        post("/v1/embeddings", lambda n, tag: {"model": ENCODER, "input": [tag + " lamp"] * n}),
    ),
    "requests-in-flight": (200, lambda daemon, n, tag: generate_on(daemon, 1, names(n, tag))),
    "connections": (200, lambda daemon, n, tag: generate_on(daemon, n, [tag])),
    "batch-lines": (200, batch_file),
}
