// What the service gives back, whatever the protocol.
#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/abi/pages.h"
#include "model/tokenizer/token.h"

namespace coild::daemon {

using kernels::TokenResult;

enum class FinishReason { none, stop, length, cancelled };

/// What one choice has gained since its last piece.
struct Piece {
    std::uint32_t choice = 0;
    std::string text;  ///< Valid UTF-8. It may lag behind the tokens.
    std::vector<TokenResult> results;
    FinishReason finish = FinishReason::none;  ///< Set on the choice's last piece.
};

struct PromptScores {
    std::vector<model::Token> tokens;
    std::size_t first = 1;  ///< The index of the token that results[0] is about.
    std::vector<TokenResult> results;

    bool complete() const { return first + results.size() == tokens.size(); }
};

/// What is known about a request as a whole.
struct Summary {
    using Duration = std::chrono::duration<double, std::milli>;

    std::int64_t seed = 0;
    std::uint32_t prompt_tokens = 0;
    std::uint32_t cached_tokens = 0;
    std::uint32_t completion_tokens = 0;  ///< Of all choices together.
    std::optional<Duration> first_token;  ///< Counted, like `total`, from the request's arrival.
    Duration total{};
    std::optional<PromptScores> scores;  ///< Present if they were asked for.
    std::vector<float> embedding;        ///< Likewise.
    std::string weights_version;  ///< Of the weights that computed it, even if replaced since.
    std::string fingerprint;
};

/// Milliseconds, without the digits that no clock could vouch for.
inline double to_microsecond(Summary::Duration time) {
    return std::round(time.count() * 1000) / 1000;
}

}  // namespace coild::daemon
