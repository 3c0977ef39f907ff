#include "model/tokenizer/tokenizer.h"

#include <rapidcheck.h>

#include "tests/catch.h"
#include "tests/fixtures/tiny_model.h"
#include "tests/model/edits.h"

namespace coild::tests {
namespace {

using Tokens = std::vector<model::Token>;

model::Tokenizer tiny_tokenizer(std::string_view patch = "{}") {
    const TemporaryFolder folder;
    write_tiny_model(folder.path(), {.layers = 1, .width = 1, .heads = 1});
    patch_json(folder.path() / "tokenizer.json", patch);
    return model::Tokenizer(folder.path());
}

}  // namespace

TEST_CASE("Decoding gives back the text that was encoded") {
    const model::Tokenizer tokenizer = tiny_tokenizer();
    const std::vector<std::string> fragments{" ", "the", "ing", "\n",   "'ll",
                                             "é", "🐱",   "7",   {'\0'}, "<|endoftext|>"};
    CHECK(rc::check([&] {
        std::string text;
        for (const auto& fragment :
             *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(fragments))) {
            text += fragment;
        }
        RC_ASSERT(tokenizer.decode(tokenizer.encode(text)) == text);
    }));
}

TEST_CASE("A word of a megabyte, and a megabyte of white space, are encoded") {
    constexpr std::size_t megabyte = 1 << 20;
    const model::Tokenizer tokenizer = tiny_tokenizer();
    std::string word;
    while (word.size() < megabyte) word += "xyzxyzxyzxyzxyzxyzxyzxyzxyzxying";
    const Tokens tokens = tokenizer.encode(word);
    CHECK(tokens.size() == megabyte / 32 * 30);
    CHECK(tokenizer.bytes(tokens.back()) == "ing");

    CHECK(tokenizer.encode(std::string(megabyte, '\t') + "x").size() == megabyte + 1);
}

TEST_CASE("Text that is not UTF-8 is refused with the offset of the fault") {
    const model::Tokenizer tokenizer = tiny_tokenizer();
    CHECK_THROWS_AS(tokenizer.encode("\xED\xA0\x80"), std::invalid_argument);
    CHECK_THROWS_WITH(tokenizer.encode("caf\xC3"), mentions("0xC3 at offset 3"));
}

TEST_CASE("An id that is no token has no bytes") {
    const model::Tokenizer tokenizer = tiny_tokenizer();
    CHECK(tokenizer.bytes(0xC3) == "\xC3");
    CHECK(tokenizer.bytes(-1).empty());
    CHECK(tokenizer.bytes(tiny_tokenizer_size).empty());
}

TEST_CASE("Settings that only shape batches cut nothing and add nothing") {
    const model::Tokenizer tokenizer = tiny_tokenizer(R"({
        "truncation": {"max_length": 2}, "padding": {"strategy": {"Fixed": 9}},
        "post_processor": {"type": "TemplateProcessing", "single": [{"Sequence": {"id": "A"}}]}})");
    CHECK(tokenizer.encode("xyz") == Tokens{'x', 'y', 'z'});
}

TEST_CASE("A tokenizer that coild does not implement, or that is damaged, is refused by name") {
    const auto [patch, message] = GENERATE(table<std::string, std::string>({
        {R"({"normalizer": {"type": "NFKC"}})", R"(normalizer.type is "NFKC")"},
        {R"({"pre_tokenizer": {"type": "Whitespace"}})", R"(pre_tokenizer.type is "Whitespace")"},
        {R"({"pre_tokenizer": {"type": "Split", "behavior": "Removed"}})",
         R"(behavior is "Removed")"},
        {R"({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "ByteLevel"}, {"type": "Digits"}]}})",
         "nothing after ByteLevel"},
        {R"({"normalizer": {"type": "Replace", "pattern": {"String": "a"}, "content": ")" +
             std::string(99, 'a') + R"("}, "added_tokens": [{"content": "aa"}]})",
         "grow past the limit"},
        {R"({"pre_tokenizer": {"type": "Metaspace", "replacement": "ab"}})", "one character"},
        {R"({"pre_tokenizer": null})", R"(decoder.type is "ByteLevel")"},
        {R"({"decoder": {"type": "WordPiece"}})", R"(decoder.type is "WordPiece")"},
        {R"({"post_processor": {"type": "Sequence", "processors": [{"type": "OtherProcessing"}]}})",
         "OtherProcessing"},
        {R"({"post_processor": {"type": "TemplateProcessing", "special_tokens": {"s": {"ids": [270]}},
                                "single": [{"SpecialToken": {"id": "s"}}, {"Sequence": {}}]}})",
         "adds the id 270, which is no token"},
        {R"({"model": {"type": "WordLevel"}})", R"(model.type is "WordLevel")"},
        {R"({"model": {"dropout": 0.1}})", "model.dropout is 0.1"},
        {R"({"model": {"end_of_word_suffix": "</w>"}})", "model.end_of_word_suffix"},
        {R"({"model": {"vocab": {"a": -1}}})", "model.vocab.a is -1"},
        {R"({"model": {"vocab": {"a": 2000000000}}})", "from 0 to 1,048,575"},
        {R"({"model": {"merges": ["h e", "a b c"]}})", R"(model.merges[1] is "a b c")"},
        {R"({"model": {"merges": [["x", "y"]]}})", R"(needs the token "xy")"},
        {R"({"added_tokens": [{"content": ")" + std::string(1025, 'x') + "\"}]}", "limit is 1,024"},
    }));
    CHECK_THROWS_WITH(tiny_tokenizer(patch), mentions(message));
}

TEST_CASE("merges.txt may have a byte order mark, CRLF and no last newline") {
    const TemporaryFolder folder;
    write_file(folder.path() / "vocab.json",
               R"({"a": 0, "b": 1, "ab": 2, "abb": 3, "<|endoftext|>": 4})");
    write_file(folder.path() / "merges.txt", "\xEF\xBB\xBF#version: 0.2\r\na b\r\nab b");
    write_file(folder.path() / "added_tokens.json", R"({"<y>": 5, "<x>": 6})");
    CHECK(model::Tokenizer(folder.path()).encode("abbab<|endoftext|><x><y>") ==
          Tokens{3, 2, 4, 6, 5});

    write_file(folder.path() / "merges.txt", "a b\nabb\n");
    CHECK_THROWS_WITH(model::Tokenizer(folder.path()), mentions(R"(line 2 is "abb")"));
    write_file(folder.path() / "tokenizer_config.json", R"({"add_bos_token": true})");
    CHECK_THROWS_WITH(model::Tokenizer(folder.path()), mentions("add_bos_token is true"));
}

TEST_CASE("A template for pairs is not used if it adds an id that is no token") {
    const auto takes_pairs_with = [](model::Token separator) {
        return tiny_tokenizer(R"({"post_processor": {"type": "TemplateProcessing",
            "single": [{"Sequence": {"id": "A"}}],
            "pair": [{"Sequence": {"id": "A"}}, {"SpecialToken": {"id": "s"}}, {"Sequence": {"id": "B"}}],
            "special_tokens": {"s": {"ids": [)" +
                              std::to_string(separator) + "]}}}}")
            .takes_pairs();
    };
    CHECK(takes_pairs_with(tiny_end_token));
    CHECK_FALSE(takes_pairs_with(tiny_end_token + 1));
}

}  // namespace coild::tests
