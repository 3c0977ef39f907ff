#pragma once

#include <cstdint>
#include <filesystem>

namespace coild::pipe {

struct BenchOptions {
    std::uint32_t prompt_tokens = 512;  ///< 0 leaves the prompt out.
    std::uint32_t decode_tokens = 128;  ///< 0 leaves decoding out.
    std::uint32_t start_position = 0;   ///< Where decoding starts.
    std::uint32_t tasks = 1;
    std::uint32_t repeats = 5;
    float top_p = 1;  ///< 1 decodes greedily.
    bool profile = false;
    bool json = false;
    std::filesystem::path trace;
};

}  // namespace coild::pipe
