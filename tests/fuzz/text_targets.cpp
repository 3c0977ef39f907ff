// The targets that turn text into tokens.
#include <numeric>

#include "model/chat/chat_format.h"
#include "model/io/utf8.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/targets.h"

namespace coild::tests {
namespace {

bool is_utf8(std::string_view text) {
    return model::valid_utf8_length(text) == text.size();
}

}  // namespace

/// The text to encode, and then the tokenizer's files.
void fuzz_tokenizer(std::string_view input) {
    const model::ModelFiles files = texts_of(input);
    const model::Tokenizer tokenizer("model", files);
    std::vector<model::Token> first_ids(64);
    std::iota(first_ids.begin(), first_ids.end(), -1);
    expect(is_utf8(tokenizer.decode(first_ids)), "any tokens decode to UTF-8");

    const std::string& text = files.at("");
    const model::MarkedText untrusted(text, true);
    for (const auto& tokens :
         {tokenizer.encode_prompt(text), tokenizer.encode(untrusted, tokenizer.special_tokens())}) {
        for (const model::Token token : tokens)
            expect(static_cast<std::size_t>(token) < tokenizer.size(), "every id is a token's");
        expect(is_utf8(tokenizer.decode(tokens)), "a text's tokens decode to UTF-8");
    }
    if (!tokenizer.takes_pairs()) return;
    const std::vector<model::Token> own = tokenizer.encode(text);
    const std::size_t limit = tokenizer.join({}, {}, SIZE_MAX).tokens.size() + text.size() % 8;
    expect(tokenizer.join(own, own, limit).tokens.size() <= limit, "a pair is within its limit");
}

/// The template, and then the parts of a conversation. With "calls", it must show how to call
/// tools.
void fuzz_template(std::string_view input) {
    std::map<std::string, std::string> parts = texts_of(input);
    const model::ChatTemplate chat(fuzz_model(), parts[""], "The template");
    const model::Conversation conversation{
        .messages = {{"user", parts["user"]}, {"assistant", "Hi, é<|endoftext|>", parts["extra"]}},
        .tools = parts["tools"],
        .variables = parts["variables"]};
    // Making the template has rendered it once within the full limits, which can take seconds.
    if (!chat.encode_if_quick(conversation)) return;
    expect(is_utf8(chat.render(conversation)), "a prompt is UTF-8");
    if (parts.contains("calls")) model::ChatFormat(chat, fuzz_model()).call_syntax().openings();
}

}  // namespace coild::tests
