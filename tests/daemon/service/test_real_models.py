"""Published models, from the hub. The continuations are those in the tests of `transformers`."""

import pytest
from harness import Daemon, join


@pytest.fixture(scope="module")
def gpt2():
    daemon = Daemon("--model", "openai-community/gpt2")
    yield daemon.connect()
    daemon.close()


def tokens_of(text):
    return [int(word) for word in text.split()]


def test_gpt2_continues_as_published(gpt2):
    reply = gpt2.ask("generate", prompt="The dog", max_tokens=18, temperature=0)
    assert gpt2.ask("tokenize", text="The dog")["tokens"] + reply["tokens"] == tokens_of(
        "464 3290 373 1043 287 257 2214 1474 262 16246 286 2688 290 2688 27262 13 198 198 464 3290"
    )
    assert reply["text"].startswith(" was found in a field near")


def test_distilgpt2_continues_as_published(serve):
    client = serve("--model", "distilbert/distilgpt2").connect()
    reply = client.ask("generate", prompt="The president", max_tokens=18, temperature=0)
    assert [464, 1893, *reply["tokens"]] == tokens_of(
        "464 1893 286 262 1578 1829 11 290 262 1893 286 262 1578 7526 11 423 587 287 262 2635"
    )
    assert client.ask("status")["model"] == "distilbert/distilgpt2"


@pytest.mark.parametrize("spare_tokens", [0, 1])
def test_a_stream_of_emoji_never_splits_one(gpt2, spare_tokens):
    tokens_per_cat = len(gpt2.ask("tokenize", text="🐱")["tokens"])
    assert tokens_per_cat > 1
    request = {"prompt": "🐱" * 20, "temperature": 0}
    request["max_tokens"] = 3 * tokens_per_cat + spare_tokens
    streamed = join(gpt2.replies(op="generate", stream=True, **request))["text"]
    assert streamed == gpt2.ask("generate", **request)["text"]
    assert streamed == "🐱" * 3 + "\ufffd" * spare_tokens
