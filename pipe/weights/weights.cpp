#include "pipe/weights/weights.h"

#include <vector>

#include <spdlog/fmt/fmt.h>
#include <xxhash.h>

namespace coild::pipe {

std::uint64_t Weights::hash() const {
    std::vector<Checksum> checksums;
    checksums.reserve(tensors.size());
    for (const auto& [buffer, tensor] : tensors)
        if (!tensor.is_copy) checksums.push_back(tensor.checksum);
    return XXH3_64bits(checksums.data(), checksums.size() * sizeof(Checksum));
}

std::string Weights::version() const {
    return fmt::format("{:016x}", hash());
}

BufferPlaces Weights::places(const Arena& arena) const {
    BufferPlaces all = arena.places();
    for (const auto& [buffer, tensor] : tensors) all.at(buffer) = tensor.place;
    return all;
}

}  // namespace coild::pipe
