// Runs a language model inside your own process. docs/library.md is the manual.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)

namespace coild {

/// Every failure. what() names the cause, in a sentence.
class Error : public std::runtime_error {
public:
    Error(std::string code, const std::string& message)
        : std::runtime_error(message), code_(std::move(code)) {}

    /// An error code of the socket protocol, such as `context_exceeded` or `load_failed`.
    const std::string& code() const { return code_; }

private:
    std::string code_;
};

struct Message {
    std::string role;  ///< `system`, `user` or `assistant`.
    std::string content;
};

/// What is left unset takes the model's own default.
struct Options {
    std::optional<std::uint32_t> max_tokens;
    std::optional<double> temperature;  ///< 0 is greedy.
    std::optional<std::uint32_t> top_k;
    std::optional<double> top_p;
    std::optional<std::int64_t> seed;
    std::vector<std::string> stop;  ///< The text ends before any of these.
    std::string json_schema;        ///< If not empty, the text is JSON that is valid under it.

    /// Gets the text as it comes, in whole characters and on the calling thread. Returning false
    /// cancels the rest.
    std::function<bool(std::string_view text)> on_text;
};

struct Completion {
    std::string text;
    std::string reasoning;  ///< What a model thought before it answered a chat.
    std::vector<std::uint32_t> tokens;
    std::string finish_reason;  ///< `stop`, `length` or `cancelled`.
    std::int64_t seed = 0;      ///< Gives the same tokens again, wherever the fingerprint is equal.
    std::string fingerprint;
};

struct ScoredToken {
    std::uint32_t token = 0;
    float logprob = 0;
};

/// A loaded model. Any number of threads may call it at once, and their work is batched. Each call
/// blocks until its result is whole. Texts are UTF-8.
class Model {
public:
    /// `name` is a hub name, a folder, a GGUF file or a pack. `settings` has keys of the config
    /// file, such as {{"weights", "q8"}, {"context", "4096"}}.
    explicit Model(const std::string& name, std::map<std::string, std::string> settings = {});
    Model(Model&& other) noexcept;
    Model& operator=(Model&& other) noexcept;
    ~Model();

    /// Continues a text.
    Completion generate(std::string_view prompt, const Options& options = {}) const;

    /// Replies to a conversation, through the model's chat template.
    Completion chat(const std::vector<Message>& messages, const Options& options = {}) const;

    /// One vector for each text.
    std::vector<std::vector<float>> embed(const std::vector<std::string>& texts) const;

    /// Every token of the text but the first, which has nothing before it.
    std::vector<ScoredToken> score(std::string_view text) const;

private:
    class __attribute__((visibility("hidden"))) Engine;
    std::unique_ptr<Engine> engine_;
};

}  // namespace coild

#pragma GCC visibility pop
