"""The soak's requests: short, seeded, and in every protocol."""

import random
from dataclasses import dataclass
from typing import Any

SOCKET = "socket"
# The first is updated and never unloaded, so that whatever it leaks adds up.
CHAT_MODELS = ["gpt2", "llama", "hybrid"]
UPDATED = CHAT_MODELS[0]
ENCODER = "encoder"
WORDS = ["the", "keeper", "lit", "a", "lamp", "at", "dusk", "café", "🐈"]
SCHEMA = {"type": "object", "properties": {"a": {"type": "boolean"}}, "required": ["a"]}


@dataclass(frozen=True, eq=False)
class Job:
    route: str  # SOCKET, or a path.
    body: dict[str, Any]
    is_refused: bool = False


def random_text(rng: random.Random) -> str:
    return " ".join(rng.choices(WORDS, k=rng.randint(1, 3)))


def generating_job(rng: random.Random) -> Job:
    # One prompt in ten is long enough for the prefix cache.
    prompt = (rng.choice(WORDS[:3]) + " ") * (12 if rng.random() < 0.1 else 0) + random_text(rng)
    messages = [{"role": "user", "content": prompt}]
    tokens = rng.randint(1, 6)
    sampling = {"seed": rng.randrange(1 << 30), "temperature": rng.choice([0, 1, 1])}
    extras: list[dict[str, Any]] = [
        *[{}] * 4,
        {"top_p": 0.9, "top_k": 20},
        {"stop": ["e"], "repetition_penalty": 1.2},
        {"regex": "[a-z]+ [0-9]"},
    ]
    options = sampling | rng.choice(extras)
    common = {"model": rng.choice(CHAT_MODELS), "stream": rng.random() < 0.5}
    generate = common | {"op": "generate", "prompt": prompt, "max_tokens": tokens, "logprobs": 1}
    chat = common | {"messages": messages, "max_tokens": tokens}
    ollama = common | {"options": options | {"num_predict": tokens}, "logprobs": True}
    tool = {"type": "function", "function": {"name": "f", "parameters": SCHEMA, "strict": True}}
    return rng.choice(
        [
            *[Job(SOCKET, generate | options)] * 4,
            Job(SOCKET, generate | options | {"n": 2, "stream": False}),
            Job(
                SOCKET,
                chat
                | sampling
                | {"op": "generate", "tools": [tool], "tool_choice": "required"}
                | {"truncate_prompt_tokens": 16},
            ),
            Job("/v1/completions", generate | options),
            Job("/v1/chat/completions", chat | options | {"logprobs": True}),
            Job("/v1/responses", common | options | {"input": prompt, "max_output_tokens": tokens}),
            Job("/v1/messages", chat | options),
            Job("/api/chat", ollama | {"messages": messages}),
            Job("/api/generate", ollama | {"prompt": prompt, "raw": True}),
        ]
    )


def other_job(rng: random.Random) -> Job:
    text, model = random_text(rng), {"model": rng.choice(CHAT_MODELS)}
    texts = {"model": ENCODER, "input": [text, random_text(rng)]}
    return rng.choice(
        [
            Job(SOCKET, {"op": "embed", "model": rng.choice([ENCODER, UPDATED]), "prompt": text}),
            Job("/v1/embeddings", texts),
            Job("/api/embed", texts),
            Job(SOCKET, model | {"op": "score", "prompt": "So " + text}),
            Job(SOCKET, model | {"op": "tokenize", "text": text * rng.randint(1, 20)}),
            Job(SOCKET, model | {"op": "detokenize", "tokens": list(text.encode())}),
            Job(SOCKET, model | {"op": "generate", "prompt": [1 << 30]}, is_refused=True),
            Job("/v1/completions", model | {"prompt": text, "top_p": 2}, is_refused=True),
        ]
    )


def make_jobs(count: int) -> list[Job]:
    rng = random.Random(1)
    return [(other_job if number % 3 == 0 else generating_job)(rng) for number in range(count)]
