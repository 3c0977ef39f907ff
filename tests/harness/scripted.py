"""A daemon whose tiny model can be made to write any reply."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import ROOT, Daemon
from tiny_model import END, write_script
from web import Web

ASK = [{"role": "user", "content": "hi"}]
TOWN = {"type": "object", "properties": {"town": {"enum": ["Köln", "Bonn"]}}, "required": ["town"]}
WEATHER = {"name": "weather", "description": "Looks outside.", "parameters": TOWN}
TOOLS = [{"type": "function", "function": WEATHER}]
CALL = '<tool_call>{"name": "weather", "arguments": {"town": "Köln"}}</tool_call>'


class Scripted(Web):
    """Each of `markers` is one token, which is special if it starts with <|."""

    def __init__(
        self,
        launch: Callable[..., Daemon],
        model: Path,
        folder: Path,
        template: str,
        markers: Sequence[str],
        *flags: object,
    ) -> None:
        self.folder = shutil.copytree(model, folder / "model")
        added = {
            END + 1 + i: {"content": text, "special": text.startswith("<|")}
            for i, text in enumerate(markers)
        }
        (self.folder / "tokenizer_config.json").write_text(
            json.dumps({"added_tokens_decoder": added})
        )
        source = ROOT / "tests" / "harness" / "templates" / f"{template}.jinja"
        super().__init__(launch("--model", self.folder, "--chat-template", source, *flags))
        self.client = self.daemon.connect()

    def tokens(self, text: str) -> list[int]:
        return list(self.client.ask("tokenize", text=text)["tokens"])

    def prompt(self, messages: Any = ASK, **options: Any) -> str:
        tokens = self.client.ask("tokenize", messages=messages, **options)["tokens"]
        return str(self.client.ask("detokenize", tokens=tokens)["text"])

    @contextmanager
    def saying(self, text: str, messages: Any = ASK, **options: Any) -> Iterator[None]:
        """Within this, the likeliest reply to that conversation is `text`."""
        start = len(self.client.ask("tokenize", messages=messages, **options)["tokens"])
        script = write_script(self.folder / "script.safetensors", start, [*self.tokens(text), END])
        self.client.ask("update", path=str(script))
        try:
            yield
        finally:
            self.client.ask("update", revert=True)
