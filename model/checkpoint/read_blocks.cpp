#include "model/checkpoint/read_blocks.h"

#include <algorithm>
#include <array>

namespace coild::model {
namespace {

using BlockBuffer = std::array<std::uint8_t, 1 << 15>;

/// Reads as many of the `wanted` blocks from number `first` on as fit, and says how many that is.
std::size_t fill_buffer(const File& file, std::uint64_t begin, const FileCodec& codec,
                        std::uint64_t first, std::size_t wanted, BlockBuffer& buffer) {
    const std::size_t count = std::min(wanted, buffer.size() / codec.bytes);
    file.read(begin + first * codec.bytes,
              std::as_writable_bytes(std::span(buffer).first(count * codec.bytes)));
    return count;
}

}  // namespace

void read_elements(const File& file, std::uint64_t begin, const FileCodec& codec,
                   std::uint64_t first, std::span<float> out) {
    BlockBuffer buffer;
    while (!out.empty()) {
        const std::uint64_t block = first / codec.elements;
        const std::size_t skipped = first % codec.elements;
        std::size_t done = 0;
        if (skipped == 0 && out.size() >= codec.elements) {
            const std::size_t count =
                fill_buffer(file, begin, codec, block, out.size() / codec.elements, buffer);
            codec.decode(buffer.data(), count, out.data());
            done = count * codec.elements;
        } else {
            std::array<float, superblock_inputs> whole{};
            fill_buffer(file, begin, codec, block, 1, buffer);
            codec.decode(buffer.data(), 1, whole.data());
            done = std::min(out.size(), codec.elements - skipped);
            std::copy_n(&whole[skipped], done, out.data());
        }
        out = out.subspan(done);
        first += done;
    }
}

}  // namespace coild::model
