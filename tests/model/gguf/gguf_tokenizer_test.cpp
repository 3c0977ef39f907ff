#include "model/loader/model.h"
#include "tests/catch.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/model/gguf/gguf_writer.h"

namespace coild::tests {

// The expected tokens follow from llama.cpp's patterns for each name.
TEST_CASE("The name of a GGUF file's pre-tokenizer decides where digits are cut") {
    const auto [name, tokens] = GENERATE(table<std::string, std::vector<model::Token>>({
        {"gpt-2", {1, 6}},
        {"smollm", {3, 2, 2}},
        {"refact", {3, 2, 2}},
        {"starcoder", {3, 2, 2}},
        {"qwen2", {1, 1, 2, 2}},
        {"tekken", {1, 1, 2, 2}},
        {"llama-bpe", {1, 1, 4}},
        {"smaug-bpe", {1, 1, 4}},
        {"dbrx", {1, 1, 4}},
        {"gpt-4o", {1, 1, 4}},
    }));
    GgufDraft draft = gguf_draft("llama");
    draft.set("tokenizer.ggml.model", "gpt2");
    draft.set("tokenizer.ggml.pre", name);
    draft.set_texts("tokenizer.ggml.tokens", {"<s>", "Ġ", "1", "ĠĠ", "11", "Ġ1", "Ġ11"});
    draft.set_numbers("tokenizer.ggml.token_type", {3, 1, 1, 1, 1, 1, 1});
    draft.set_texts("tokenizer.ggml.merges", {"Ġ Ġ", "1 1", "Ġ 11", "Ġ 1"});
    const TemporaryFolder folder;
    write_file(folder.path() / "a.gguf", draft.bytes());
    INFO(name);
    CHECK(model::open_model(folder.path() / "a.gguf").tokenizer.encode("  11") == tokens);
}

TEST_CASE("Some pre-tokenizers cut a word at a capital, and one of them keeps its ending") {
    const auto [name, tokens] = GENERATE(table<std::string, std::vector<model::Token>>({
        {"llama-bpe", {5, 6}},
        {"tekken", {1, 2, 6}},
        {"gpt-4o", {1, 7}},
    }));
    GgufDraft draft = gguf_draft("llama");
    draft.set("tokenizer.ggml.model", "gpt2");
    draft.set("tokenizer.ggml.pre", name);
    draft.set_texts("tokenizer.ggml.tokens", {"<s>", "a", "B", "'", "s", "aB", "'s", "B's"});
    draft.set_numbers("tokenizer.ggml.token_type", {3, 1, 1, 1, 1, 1, 1, 1});
    draft.set_texts("tokenizer.ggml.merges", {"a B", "' s", "B 's"});
    draft.add_counting("token_embd.weight", {8, 8});
    const TemporaryFolder folder;
    write_file(folder.path() / "a.gguf", draft.bytes());
    INFO(name);
    CHECK(model::open_model(folder.path() / "a.gguf").tokenizer.encode("aB's") == tokens);
}

}  // namespace coild::tests
