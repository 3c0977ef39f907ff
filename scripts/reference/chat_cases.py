"""Prints what `apply_chat_template` makes of templates and messages, for coild's tests.

Each line is JSON. One with "files" sets the tokenizer, and one with "template" the template. One
with "messages" sets a conversation, and one with "text" says what it renders to, or null if
`transformers` raises an error. "ids" are its tokens.

    python3 -m scripts.reference.chat_cases > tests/model/chat/chat_cases.jsonl

The large set adds SmolLM2, Granite and the published templates in llama.cpp's source. Some of them
print the date, so run it on the day that it was made:

    python3 -m scripts.reference.chat_cases --large > cases.jsonl
    COILD_CHAT_CASES=cases.jsonl build/model_tests "[reference]"
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from transformers import PreTrainedTokenizerFast

from scripts.bench import work
from scripts.reference import families
from scripts.reference.tokenizer_cases import emit

SNIPPETS = Path(__file__).with_name("chat_snippets.jinja")

WEATHER = {
    "name": "weather",
    "description": 'Says "how" it is <now> in Zürich',
    "parameters": {
        "type": "object",
        "properties": {
            "town": {"type": "string", "description": "Where"},
            "days": {"type": "array", "items": {"type": "number"}, "description": "When"},
        },
        "required": ["town"],
    },
}
CALL = {
    "id": "call12345",
    "type": "function",
    "function": {"name": "weather", "arguments": {"town": "Köln", "days": [1, 2.5]}},
}
TURNS: list[dict[str, Any]] = [
    {"role": "system", "content": "Be brief. "},
    {"role": "user", "content": " the été\n中文 {{ 1 }}"},
    {"role": "assistant", "content": "<think>\nhm\n</think>\n\nIt's 1234."},
    {"role": "user", "content": "\u0301And?"},
]
TOOL_TURNS: list[dict[str, Any]] = [
    TURNS[1],
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": '{"sun": true}', "tool_call_id": "call12345", "name": "weather"},
]
CONVERSATIONS: list[dict[str, Any]] = [
    {"messages": TURNS},
    {"messages": TURNS[1:2], "enable_thinking": False},
    {"messages": TURNS[1:3], "add_generation_prompt": False},
    {"messages": TURNS[:2], "tools": [{"type": "function", "function": WEATHER}]},
    {"messages": TOOL_TURNS, "tools": [{"type": "function", "function": WEATHER}]},
]
TURN_TEMPLATE = (
    "{% for m in messages %}{{ bos_token }}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
)


def use_tokenizer(files: families.Files) -> PreTrainedTokenizerFast:
    emit({"files": files})
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_text(content, encoding="utf-8")
        return PreTrainedTokenizerFast.from_pretrained(folder)


def use_conversation(conversation: dict[str, Any]) -> None:
    own = ["messages", "tools", "add_generation_prompt"]
    messages = [
        [m["role"], m["content"], json.dumps({k: m[k] for k in m if k not in ("role", "content")})]
        for m in conversation["messages"]
    ]
    emit(
        {
            "messages": messages,
            "tools": json.dumps(conversation["tools"]) if "tools" in conversation else "",
            "variables": json.dumps({k: v for k, v in conversation.items() if k not in own}),
            "add_generation_prompt": conversation.get("add_generation_prompt", True),
        }
    )


def outcome(
    tokenizer: PreTrainedTokenizerFast, template: str, conversation: dict[str, Any], with_ids: bool
) -> dict[str, Any]:
    options = {"add_generation_prompt": True, "chat_template": template} | conversation
    messages = options.pop("messages")
    try:
        result = {"text": tokenizer.apply_chat_template(messages, tokenize=False, **options)}
    except Exception:  # A template can raise anything that Python can.
        return {"text": None}
    if with_ids:
        result["ids"] = tokenizer.apply_chat_template(messages, return_dict=False, **options)
    return result


def record(
    tokenizer: PreTrainedTokenizerFast,
    template: str,
    name: str,
    conversations: list[dict[str, Any]],
    with_ids: bool,
) -> None:
    emit({"template": template, "name": name})
    for conversation in conversations:
        use_conversation(conversation)
        emit(outcome(tokenizer, template, conversation, with_ids))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--large", action="store_true")
    large = parser.parse_args().large

    config = {"tokenizer_config.json": json.dumps({"bos_token": "<s>", "eos_token": "</s>"})}
    small = dict(families.small_tokenizers())
    for name in ["Llama 3's pipeline", "Llama 2's with normalized tokens"]:
        tokenizer = use_tokenizer(small[name] | config)
        record(tokenizer, TURN_TEMPLATE, name, CONVERSATIONS[:1], True)

    conversation = CONVERSATIONS[4] | {"flag": False}
    use_conversation(conversation)
    for line in SNIPPETS.read_text(encoding="utf-8").splitlines():
        snippet = line.replace("⏎", "\n").replace("␍", "\r")
        emit({"template": snippet} | outcome(tokenizer, snippet, conversation, False))

    if large:
        names = ["tokenizer.json", "tokenizer_config.json"]
        for model in [families.SMOLLM2, families.GRANITE]:
            files = {n: Path(hf_hub_download(model, n)).read_text("utf-8") for n in names}
            tokenizer = use_tokenizer(files)
            record(tokenizer, tokenizer.chat_template, model, CONVERSATIONS, True)
        tokenizer = use_tokenizer(small["Qwen's pipeline"] | config)
        for path in sorted(work.require(work.LLAMA_SOURCE / "models/templates").glob("*.jinja")):
            record(tokenizer, path.read_text("utf-8"), path.stem, CONVERSATIONS, True)


if __name__ == "__main__":
    main()
