"""The prefix cache on the disk."""

import os
import random
from pathlib import Path

import pytest
from harness import wait_until
from tiny_adapters import ADAPTERS, lora_tensors, write_adapter_config
from tiny_families import write_family
from tiny_model import TinyModel, write_tensors

PROMPT = random.Random(1).choices(range(256), k=700)
SEEDED = {"max_tokens": 12, "seed": 1, "logprobs": 0, "ignore_eos": True}
BLOCK_FILE_BYTES = 12 * 1024  # A block of the tiny GPT-2 and its hash, in whole pages.


@pytest.fixture
def prefixes(tmp_path):
    """The disk cache's folder, in a cache folder that shares the usual one's compiled kernels."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "coild/kernels"
    usual.mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/kernels").symlink_to(usual)
    return tmp_path / "cache/prefixes"


@pytest.fixture
def once(serve, prefixes):
    """Answers requests with a daemon of their own, and gives their bits and cached tokens."""

    def ask(*requests, flags=(), size="100M"):
        daemon = serve("--cache-folder", prefixes.parent, "--disk-cache", size, *flags)
        client = daemon.connect()
        replies = [
            client.ask("generate", **{"prompt": PROMPT} | SEEDED | one) for one in requests or [{}]
        ]
        daemon.process.terminate()
        assert daemon.wait() == 0
        return [(r["tokens"], r["logprobs"]) for r in replies], [
            r["usage"]["cached_tokens"] for r in replies
        ]

    return ask


@pytest.mark.parametrize(
    ("family", "more"),
    [
        ("llama", ("--storage", "private", "--kv-memory", "700K")),
        ("mistral", ()),
        ("gemma4", ()),
        ("qwen3.5", ()),
        ("lfm2", ()),
    ],
)
def test_a_prompt_survives_a_restart_with_the_same_bits(family, more, once, reference, tmp_path):
    flags = ("--model", write_family(family, reference.write(tmp_path)))
    longer = {"prompt": PROMPT + [7] * 30}
    wanted, _ = once({}, longer | {"cache_salt": "apart"}, flags=flags, size="0")
    assert once(flags=flags) == (wanted[:1], [0])
    # The blocks lie elsewhere in a cache of another size.
    assert once(longer, {}, flags=flags + more) == (wanted[::-1], [688, 688])


def test_it_is_off_by_default_and_private(serve, once, prefixes):
    serve("--cache-folder", prefixes.parent).connect().ask("generate", prompt=PROMPT, **SEEDED)
    assert not prefixes.exists()
    once()
    assert prefixes.stat().st_mode & 0o777 == 0o700


def test_a_prompt_survives_an_unload_and_serves_several_choices(serve, prefixes):
    client = serve("--cache-folder", prefixes.parent, "--disk-cache", "10M").connect()
    request = {"op": "generate", "prompt": PROMPT[:500] + [1] * 50, "n": 3} | SEEDED
    wanted = [reply["tokens"] for reply in client.replies(**request, cache_salt="apart")]
    client.ask("generate", prompt=PROMPT, **SEEDED)
    client.ask("unload")
    assert [reply["tokens"] for reply in client.replies(**request)] == wanted
    assert client.ask("status")["totals"]["disk_tokens"] == 496


def test_only_the_same_weights_adapter_and_salt_share_files(once, reference, tmp_path):
    options = ADAPTERS["gpt2"]["all"]
    shapes = {name: values.shape for name, values in reference.weights.items()}
    for alpha in (1, 2):
        file = write_adapter_config(tmp_path / str(alpha), options | {"lora_alpha": alpha})
        write_tensors(file, lora_tensors(options, shapes))
    requests = [{}, {"cache_salt": "s"}, {"model": "a"}]
    first = ("--adapter", f"a={tmp_path / '1'}")
    wanted, cached = once(*requests, flags=first)
    assert cached == [0, 0, 0]
    assert once(*requests, flags=first) == (wanted, [688] * 3)
    assert once(*requests, flags=("--adapter", f"a={tmp_path / '2'}"))[1] == [688, 688, 0]
    assert once(flags=("--model", TinyModel(2).write(tmp_path)))[1] == [0]


@pytest.mark.parametrize("damage", ["flipped", "cut", "swapped"])
def test_a_damaged_file_is_a_miss_and_is_written_again(damage, once, prefixes):
    wanted, _ = once()
    files = sorted(prefixes.iterdir(), key=lambda file: -file.stat().st_mtime_ns)
    content = files[10].read_bytes()
    flipped = content[:99] + bytes([content[99] ^ 1]) + content[100:]
    files[10].write_bytes(
        {"flipped": flipped, "cut": content[:-1], "swapped": files[3].read_bytes()}[damage]
    )
    assert once() == (wanted, [160])
    assert once() == (wanted, [688])


def test_the_size_is_bounded_and_the_end_of_the_oldest_prompt_goes_first(once, prefixes):
    size = 30 * BLOCK_FILE_BYTES
    once(size=size)
    assert once({"prompt": PROMPT[::-1][:165]}, size=size)[1] == [0]
    assert len(list(prefixes.iterdir())) == 30
    assert once(size=size)[1] == [320]
    assert once(size=size // 2)[1] == [240]


def test_a_device_fault_empties_it(serve, device, prefixes):
    client = serve("--cache-folder", prefixes.parent, "--disk-cache", "10M").connect()
    client.ask("generate", prompt=PROMPT, **SEEDED)
    wait_until(lambda: len(list(prefixes.iterdir())) == 43)
    device.inject("failed_command")
    assert client.error("generate", prompt="x", **SEEDED)["code"] == "device_fault"
    wait_until(lambda: not list(prefixes.iterdir()))
