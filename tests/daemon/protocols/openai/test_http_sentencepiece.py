"""A tokenizer like Llama 2's: it adds a start token and a space, and spells some bytes twice."""

import numpy as np
import pytest
from tiny_model import END, LETTER, VOCABULARY, WORD, only, with_sentencepiece
from web import Web


@pytest.fixture(scope="module")
def letter(reference):
    """One whose byte is among the likeliest tokens after token 1."""
    order = np.argsort(-reference.logits([1])[-1, :VOCABULARY])[:20]
    return next(chr(token) for token in order if token < 128 and chr(token).isalpha())


@pytest.fixture(scope="module")
def llama(launch, model, letter, tmp_path_factory):
    folder = with_sentencepiece(model, tmp_path_factory.mktemp("llama") / "model", letter)
    (folder / "template").write_text("{{ messages[0].content }}")
    daemon = launch("--model", folder, "--chat-template", folder / "template")
    yield Web(daemon)
    daemon.close()


def test_the_start_token_is_added_to_text_unless_declined_and_never_to_ids(llama, letter):
    def tokens(**options):
        return llama.ask("POST", "/tokenize", {"prompt": letter, **options}).json()["tokens"]

    assert (tokens(), tokens(add_special_tokens=False)) == ([END, WORD], [WORD])
    assert llama.complete(prompt=[WORD], max_tokens=0)["usage"]["prompt_tokens"] == 1


def test_offsets_leave_out_what_the_tokenizer_added(llama, letter):
    request = {"echo": True, "logprobs": 0, "max_tokens": 2, "logit_bias": only(WORD)}
    (choice,) = llama.complete(prompt=f"{letter} {letter}", **request)["choices"]
    assert choice["text"] == " ".join([letter] * 4)
    assert choice["logprobs"]["text_offset"] == [0, 0, 1, 3, 5]


def test_a_chat_replys_bytes_join_to_its_content(llama, letter):
    request = {"messages": [{"role": "user", "content": letter}], "logprobs": True}
    request |= {"max_tokens": 2, "logit_bias": only(WORD)}
    (choice,) = llama.ask("POST", "/v1/chat/completions", request).json()["choices"]
    text = b"".join(bytes(token["bytes"]) for token in choice["logprobs"]["content"]).decode()
    assert text == choice["message"]["content"] == f"{letter} {letter}"


def test_a_constrained_reply_keeps_its_first_space(llama, letter):
    request = {"messages": [{"role": "user", "content": letter}], "logprobs": True}
    request |= {"choice": [f" {letter}"], "logit_bias": only(WORD)}
    (choice,) = llama.ask("POST", "/v1/chat/completions", request).json()["choices"]
    (token,) = choice["logprobs"]["content"]
    assert bytes(token["bytes"]).decode() == choice["message"]["content"] == f" {letter}"


def test_two_tokens_that_print_alike_are_both_reported(llama, letter):
    reply = llama.complete(prompt=[1], max_tokens=1, logprobs=20, logit_bias=only(LETTER))
    logprobs = reply["choices"][0]["logprobs"]
    (top,) = logprobs["top_logprobs"]
    assert top[letter] == logprobs["token_logprobs"][0] != top[f"token_id:{ord(letter)}"]
