#include "pipe/weights/checksum.h"

#include <cstring>

namespace coild::pipe {

Checksum checksum_of(std::span<const std::byte> bytes) {
    const std::byte* data = bytes.data();
    const auto words = static_cast<std::uint32_t>(bytes.size() / 4);
    std::uint32_t low = 0, high = 0;
    for (std::uint32_t i = 0; i < words; i++, data += 4) {
        std::uint32_t word = 0;
        std::memcpy(&word, data, sizeof word);
        COILD_ADD_WORD(std::uint32_t, low, high, word, i)
    }
    return number_of({low, high});
}

kernels::Checksum add_parts(std::span<const kernels::Checksum> parts) {
    kernels::Checksum all{};
    for (const kernels::Checksum& part : parts)
        all = {all.low + part.low, all.high + part.high, all.non_finite + part.non_finite};
    return all;
}

}  // namespace coild::pipe
