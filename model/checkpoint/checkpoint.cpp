#include "model/checkpoint/checkpoint.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "model/io/error.h"

namespace coild::model {
namespace {

struct NoTensors final : TensorSource {
    bool contains(const std::string& /*name*/) const override { return false; }
    TensorInfo info(const std::string& name) const override { fail("There is no {}.", name); }
    void read(const std::string& name, std::uint64_t /*first*/,
              std::span<float> /*out*/) const override {
        info(name);
    }
};

}  // namespace

void check_element_range(const std::string& name, std::uint64_t count, std::uint64_t first,
                         std::uint64_t wanted) {
    if (first <= count && wanted <= count - first) return;
    throw std::out_of_range(fmt::format("{} has {} elements; {} were asked for from element {}.",
                                        name, count, wanted, first));
}

QuantBlocks TensorSource::read_quants(const std::string& name, std::uint64_t /*first*/,
                                      std::size_t /*count*/) const {
    throw std::logic_error(name + " has no quantised blocks.");
}

Checkpoint Checkpoint::empty() {
    return Checkpoint(std::make_shared<NoTensors>());
}

bool are_copies(const Checkpoint& checkpoint, const std::string& a, const std::string& b) {
    const std::vector<std::uint64_t> shape = checkpoint.info(a).shape;
    if (checkpoint.info(b).shape != shape) return false;
    const std::uint64_t count =
        std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies());
    std::vector<float> ours, theirs;
    for (std::uint64_t first = 0; first < count && ours == theirs; first += ours.size()) {
        // A pack decodes a whole panel at once.
        ours.resize(std::min(panel_columns * shape.back(), count - first));
        theirs.resize(ours.size());
        checkpoint.read(a, first, ours);
        checkpoint.read(b, first, theirs);
    }
    return ours == theirs;
}

}  // namespace coild::model
