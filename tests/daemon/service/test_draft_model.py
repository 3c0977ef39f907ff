"""A draft model changes how many cycles a reply takes, and nothing else."""

import random

import pytest
from harness import run
from tiny_families import write_family
from tiny_model import TinyModel, with_sentencepiece

LONG = {"max_tokens": 120, "logprobs": 0, "seed": 1, "ignore_eos": True}
# With this temperature a random model is about as sure of its tokens as a real one.
SAMPLING = [
    {"temperature": 0, "repetition_penalty": 1.5},
    {"temperature": 0.2, "frequency_penalty": 1},
    {"temperature": 1, "top_k": 3, "top_p": 0.9, "presence_penalty": 2},
    {"temperature": 0.3, "regex": "([a-z]{1,5} ){40}"},
]


def tokens(count, seed=0):
    return random.Random(seed).choices(range(256), k=count)


def generate(client, prompts, **options):
    """The bits of requests that are sent together, and the totals that they add."""
    before = client.ask("status")["totals"]
    for index, prompt in enumerate(prompts):
        client.send(op="generate", id=index, prompt=prompt, **LONG | options)
    replies = sorted(client.read_all(len(prompts)), key=lambda reply: reply["id"])
    totals = {key: value - before[key] for key, value in client.ask("status")["totals"].items()}
    return [(r["tokens"], r["logprobs"], r["fingerprint"]) for r in replies], totals


@pytest.fixture(scope="module")
def shallow(tmp_path_factory):
    """A model, and as its draft model its first layer, which does nearly all of its work."""
    large = TinyModel()
    large.weights["lm_head.weight"] *= 4
    for name in ("attn.c_proj", "mlp.c_proj"):
        for part in ("weight", "bias"):
            large.weights[f"h.1.{name}.{part}"] *= 0.05
    folders = [large.write(tmp_path_factory.mktemp("large"))]
    large.weights = {name: values for name, values in large.weights.items() if "h.1." not in name}
    folders.append(large.write(tmp_path_factory.mktemp("small")))
    config = folders[1] / "config.json"
    config.write_text(config.read_text().replace('"n_layer": 2', '"n_layer": 1'))
    return "--model", folders[0], "--draft", folders[1], "--draft-weights", "q8"


@pytest.mark.parametrize("sampling", SAMPLING)
def test_drafts_are_accepted_at_any_temperature_and_change_no_bit(shallow, serve, sampling):
    plain = serve(*shallow[:2], "--speculation", 0).connect()
    lookups = serve(*shallow[:2]).connect()
    drafting = serve(*shallow).connect()
    for prompts in ([tokens(5)], [tokens(300), tokens(17), tokens(300)[:200]]):
        wanted, _ = generate(plain, prompts, **sampling)
        got, totals = generate(drafting, prompts, **sampling)
        assert got == wanted
        assert totals["kept_guesses"] > generate(lookups, prompts, **sampling)[1][
            "kept_guesses"
        ] + 20 * len(prompts)


def test_the_bits_hold_under_preemption_to_the_end_of_the_context(shallow, serve):
    prompts = [tokens(length, length) for length in (1, 16, 100, 136)]
    wanted, _ = generate(serve(*shallow[:2], "--speculation", 0).connect(), prompts, **SAMPLING[0])
    flags = ("--context", 256, "--kv-memory", "260K", "--max-rows", 9, "--speculation", 16)
    got, totals = generate(serve(*shallow, *flags).connect(), prompts, **SAMPLING[0])
    assert got == wanted
    assert totals["set_aside"] > 0 and totals["kept_guesses"] > 0


def test_a_cached_prefix_needs_no_catching_up(shallow, serve):
    client = serve(*shallow, "--max-rows", 16).connect()
    options = SAMPLING[0] | {"max_tokens": 40}
    first, later = (generate(client, [tokens(800)], **options)[1] for _ in range(2))
    generate(client, [tokens(800)], **options | {"max_tokens": 120})
    again = generate(client, [tokens(800)], **options)[1]
    assert first["kept_guesses"] < 5 and later["cached_tokens"] == 784
    assert again["kept_guesses"] > 10


def test_a_draft_model_that_is_wrong_is_given_up(shallow, serve, tmp_path):
    other = TinyModel(2)
    other.weights["lm_head.weight"] *= 20
    flags = (*shallow[:3], other.write(tmp_path), *shallow[4:])
    options = {"temperature": 1, "max_tokens": 600, "frequency_penalty": 2}
    wanted, lookups = generate(serve(*shallow[:2]).connect(), [tokens(5)], **options)
    got, totals = generate(serve(*flags).connect(), [tokens(5)], **options)
    assert got == wanted
    assert 0 < totals["guesses"] - lookups["guesses"] < 60


@pytest.mark.parametrize(
    ("family", "draft", "kernels"),
    [("mistral", "mistral", "cpu"), ("lfm2", "llama", "cpu"), ("llama", "llama", "gpu")],
)
def test_windows_and_recurrent_states_keep_their_bits(
    family, draft, kernels, reference, serve, tmp_path
):
    folders = []
    for name, kind in (("large", family), ("small", draft)):
        (tmp_path / name).mkdir()
        folders.append(write_family(kind, reference.write(tmp_path / name)))
    options = {"temperature": 0.1, "frequency_penalty": 0.5, "logit_bias": {"5": 3}}
    prompts = [tokens(100), tokens(3)]
    plain = serve("--model", folders[0], "--speculation", 0).connect()
    client = serve("--model", folders[0], "--draft", folders[1], "--kernels", kernels).connect()
    got, totals = generate(client, prompts, **options)
    assert [one[:2] for one in got] == [one[:2] for one in generate(plain, prompts, **options)[0]]
    assert totals["guesses"] > 0
    assert family != draft or totals["kept_guesses"] > 0.7 * totals["guesses"]


def test_a_model_that_cannot_draft_is_refused(model, reference, tmp_path):
    (tmp_path / "hybrid").mkdir()
    hybrid = write_family("lfm2", reference.write(tmp_path / "hybrid"))
    assert "recurrent state" in run("generate", "--model", model, "--draft", hybrid, "x")[2]
    other = with_sentencepiece(model, tmp_path / "other", "a")
    text = (other / "tokenizer.json").read_text()
    for a, b in zip("0123", "4567", strict=True):
        text = (
            text.replace(f'"<0x{a}', '"<0x?')
            .replace(f'"<0x{b}', f'"<0x{a}')
            .replace('"<0x?', f'"<0x{b}')
        )
    (other / "tokenizer.json").write_text(text)
    assert "tokenizers share only" in run("generate", "--model", model, "--draft", other, "x")[2]
