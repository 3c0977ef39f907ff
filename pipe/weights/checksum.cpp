#include "pipe/weights/checksum.h"

#include <cstring>

namespace coild::pipe {

namespace {

// x86-64's baseline has no vector product of words, and takes three times as long. ThreadSanitizer
// cannot run the code that chooses between the two versions.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
__attribute__((target_clones("avx2", "default")))
#endif
kernels::Checksum
add_words(std::span<const std::byte> bytes) {
    const std::byte* data = bytes.data();
    const auto words = static_cast<std::uint32_t>(bytes.size() / 4);
    std::uint32_t low = 0, high = 0;
    for (std::uint32_t i = 0; i < words; i++, data += 4) {
        std::uint32_t word = 0;
        std::memcpy(&word, data, sizeof word);
        COILD_ADD_WORD(std::uint32_t, low, high, word, i)
    }
    return {low, high};
}

}  // namespace

Checksum checksum_of(std::span<const std::byte> bytes) {
    return number_of(add_words(bytes));
}

kernels::Checksum add_parts(std::span<const kernels::Checksum> parts) {
    kernels::Checksum all{};
    for (const kernels::Checksum& part : parts)
        all = {all.low + part.low, all.high + part.high, all.non_finite + part.non_finite};
    return all;
}

}  // namespace coild::pipe
