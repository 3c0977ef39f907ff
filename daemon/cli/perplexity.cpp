#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <iostream>
#include <nlohmann/json.hpp>

#include "daemon/cli/backend.h"
#include "daemon/cli/command.h"
#include "daemon/cli/progress_bar.h"
#include "daemon/cli/text_reader.h"
#include "daemon/schema/json.h"
#include "daemon/schema/types.h"
#include "model/tokenizer/token.h"

namespace coild::daemon {
namespace {

struct PerplexityOptions {
    std::uint32_t window = 0;
    std::uint32_t stride = 0;
    std::uint32_t max_windows = 0;
    bool json = false;
};

/// A file's tokens, read only as far ahead as they are needed.
class TokenSource {
public:
    TokenSource(TextReader& text, Client& client) : text_(text), client_(client) {}

    /// The next `count` tokens, or as many as are left.
    std::vector<model::Token> peek(std::size_t count) {
        // The next piece of text may change the last tokens, so this reads some way ahead.
        while (tokens_.size() < count + 2 * overlap_bytes) {
            const std::string piece = text_.next();
            if (piece.empty()) break;
            append(piece);
        }
        const auto size = static_cast<std::ptrdiff_t>(std::min(count, tokens_.size()));
        return {tokens_.begin(), tokens_.begin() + size};
    }

    void skip(std::uint32_t count) { tokens_.erase(tokens_.begin(), tokens_.begin() + count); }

    /// How many tokens the file has if the rest is like what was read; 0 if its size is unknown.
    std::uint64_t estimate_total() const {
        const auto file_bytes = static_cast<double>(text_.file_bytes());
        return static_cast<std::uint64_t>(tokens_read_ * file_bytes / std::max(bytes_read_, 1.0));
    }

private:
    static constexpr std::size_t overlap_bytes = 256;

    /// A tokenizer treats a text's start and end specially, and may join tokens across the cut. So
    /// each piece is tokenized together with the end of the previous one, and any tokens that
    /// change as a result are replaced.
    void append(const std::string& piece) {
        const std::vector<model::Token> known =
            overlap_.empty() ? std::vector<model::Token>() : tokenize(overlap_);
        const std::vector<model::Token> joined = tokenize(overlap_ + piece);
        const auto [changed, fresh] = std::ranges::mismatch(known, joined);
        tokens_.resize(tokens_.size() -
                       std::min<std::size_t>(tokens_.size(), known.end() - changed));
        tokens_.insert(tokens_.end(), fresh, joined.end());
        bytes_read_ += static_cast<double>(piece.size());
        tokens_read_ += static_cast<double>(joined.size()) - static_cast<double>(known.size());

        std::size_t start = piece.size() - std::min(piece.size(), overlap_bytes);
        while ((piece[start] & 0xc0) == 0x80) ++start;  // To a character's first byte.
        overlap_ = piece.substr(start);
    }

    std::vector<model::Token> tokenize(const std::string& text) {
        return client_.request({{"op", "tokenize"}, {"text", text}}).at("tokens");
    }

    TextReader& text_;
    Client& client_;
    std::deque<model::Token> tokens_;
    std::string overlap_;
    double bytes_read_ = 0;
    double tokens_read_ = 0;
};

struct Tally {
    std::uint64_t windows = 0;
    std::uint64_t tokens = 0;  ///< How far the windows reach into the file.
    std::uint64_t scored_tokens = 0;
    double logprob = 0;
};

/// Each window starts `stride` tokens after the last one and scores only the tokens that no earlier
/// window reached, as in Hugging Face's guide to perplexity.
Tally score_windows(TokenSource& source, Client& client, const PerplexityOptions& options) {
    ProgressBar progress;
    Tally tally;
    for (std::uint64_t start = 0;; start += options.stride) {
        const std::vector<model::Token> window = source.peek(options.window);
        const std::uint64_t reached = tally.tokens - start;
        if (window.size() <= reached) return tally;

        std::uint64_t total = source.estimate_total();
        if (options.max_windows > 0) {
            const auto reach =
                std::uint64_t{options.max_windows - 1} * options.stride + window.size();
            total = total == 0 ? reach : std::min(total, reach);
        }
        progress.show("Scoring", tally.tokens, total);

        const Json reply =
            client.request({{"op", "score"}, {"prompt", window}, {"score_from", reached}});
        for (const Json& logprob : reply.at("logprobs")) {
            if (logprob.is_null()) continue;
            tally.logprob += logprob.get<float>();
            ++tally.scored_tokens;
        }
        tally.tokens = start + window.size();
        if (++tally.windows == options.max_windows || window.size() < options.window) return tally;
        source.skip(options.stride);
    }
}

void settle_windows(PerplexityOptions& options, std::uint32_t context) {
    if (options.window == 0) options.window = context;
    if (options.stride == 0) options.stride = std::max(options.window / 2, 1U);
    if (options.window > context) {
        throw std::invalid_argument(
            fmt::format("--window is {}; this model takes {} tokens.", options.window, context));
    }
    if (options.stride > options.window) {
        throw std::invalid_argument(fmt::format(
            "--stride is {}, which would skip tokens; it may be {}, the window, at most.",
            options.stride, options.window));
    }
}

void print_tally(const Tally& tally, const PerplexityOptions& options) {
    const double loss = -tally.logprob / static_cast<double>(tally.scored_tokens);
    if (!options.json) {
        std::cout << fmt::format(
            "perplexity {:.4f} (loss {:.6f}; {} of {} tokens scored in {} windows of {}, stride "
            "{})\n",
            std::exp(loss), loss, tally.scored_tokens, tally.tokens, tally.windows, options.window,
            options.stride);
        return;
    }
    Json json;
    json["perplexity"] = std::exp(loss);
    json["loss"] = loss;
    json["tokens"] = tally.tokens;
    json["scored_tokens"] = tally.scored_tokens;
    json["windows"] = tally.windows;
    json["window"] = options.window;
    json["stride"] = options.stride;
    std::cout << to_line(json) << '\n';
}

void measure_perplexity(PerplexityOptions options, const Invocation& invocation) {
    const std::string& file = invocation.arguments.front();
    TextReader text(file);
    Backend backend(invocation.config);
    Client& client = backend.client();
    settle_windows(options, client.request({{"op", "load"}}).at("context"));
    TokenSource source(text, client);
    const Tally tally = score_windows(source, client, options);
    if (tally.scored_tokens == 0) {
        throw std::runtime_error(
            fmt::format("{} has {} tokens; perplexity needs at least 2.", file, tally.tokens));
    }
    print_tally(tally, options);
}

}  // namespace

Command perplexity_command() {
    using namespace types;
    const auto options = std::make_shared<PerplexityOptions>();
    return {
        .name = "perplexity",
        .help = "Measure how well the model predicts a text file",
        .source = Command::Source::local_or_daemon,
        .arguments = {{"FILE", "UTF-8 text, or - for standard input", true}},
        .options = {field("window", options->window, integer(2),
                          "Tokens in a window; by default, the model's context"),
                    field("stride", options->stride, integer(1),
                          "Tokens from one window's start to the next; by default, half a window"),
                    field("max_windows", options->max_windows, integer(1), "Stop after this many"),
                    field("json", options->json, boolean(), "Print the result as JSON")},
        .run = [options](const Invocation& given) { measure_perplexity(*options, given); }};
}

}  // namespace coild::daemon
