"""The work of the headline table. A job returns tokens a second for each part that it times."""

from dataclasses import dataclass, replace

from scripts.bench.engine import Engine, TimesPasses, prompts
from scripts.bench.llama_bench import LlamaBench

PROMPT, DECODE, CLIENTS = "prompt", "decode", "clients"


@dataclass(frozen=True)
class Stream:
    """One client's prompt and decoding. A part of no tokens is left out."""

    prompt_tokens: int
    decoded_tokens: int
    joined: bool = False  # Whether decoding follows the prompt, or starts in an empty context.

    def only(self, parts: set[str]) -> "Stream":
        """The least of this work that still gives these parts' figures."""
        if self.joined:
            return self
        return replace(
            self,
            prompt_tokens=self.prompt_tokens if PROMPT in parts else 0,
            decoded_tokens=self.decoded_tokens if DECODE in parts else 0,
        )

    def _seconds(self, engine: TimesPasses | LlamaBench) -> tuple[float, float]:
        length, tokens = self.prompt_tokens, self.decoded_tokens
        if isinstance(engine, LlamaBench):
            timer = engine.joined_seconds if self.joined else engine.separate_seconds
            return timer(length, tokens)
        # The first new token comes with the prompt, before decoding's clock starts.
        if self.joined:
            return engine.pass_seconds(prompts(1, length)[0], tokens + 1)
        return (
            engine.pass_seconds(prompts(1, length)[0], 1)[0] if length else 0,
            engine.pass_seconds(prompts(1, 1)[0], tokens + 1)[1] if tokens else 0,
        )

    def __call__(self, engine: TimesPasses | LlamaBench) -> dict[str, float]:
        counts = (self.prompt_tokens, self.decoded_tokens)
        timed = zip((PROMPT, DECODE), counts, self._seconds(engine), strict=True)
        return {part: count / seconds for part, count, seconds in timed if count}


@dataclass(frozen=True)
class Clients:
    """Each sends `tokens` and gets as many. Only new tokens count; the time includes prompts."""

    count: int
    tokens: int

    def only(self, _: set[str]) -> "Clients":
        return self

    def __call__(self, engine: Engine) -> dict[str, float]:
        seconds = engine.generate_seconds(prompts(self.count, self.tokens), self.tokens)
        return {CLIENTS: self.count * self.tokens / seconds}


Job = Stream | Clients
