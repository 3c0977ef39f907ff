#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/network.h"

namespace coild::model {

/// A tensor that a network reads, and that an update may fill anew.
struct Slot {
    std::string name;  ///< As the network has it.
    std::vector<std::uint64_t> shape;
    bool transposed = false;    ///< As in TensorInfo.
    bool is_product = false;    ///< It is a matrix that rows are multiplied by, and no embedding.
    bool inputs_first = false;  ///< As in Linear.
};

/// A network's slots, found by any of the names that files give to them.
class Slots {
public:
    Slots(const Network& network, const Checkpoint& checkpoint);

    /// Null if the network has no such tensor. A tied head is found under both of its names.
    const Slot* find(std::string_view name) const;

    /// Keyed by name, less the prefixes that depend on which class saved the model.
    const std::map<std::string, Slot>& all() const { return slots_; }

private:
    std::map<std::string, Slot> slots_;
    std::string tied_key_;  ///< Empty if the head is a tensor of its own.
};

/// Throws, naming `origin`, unless the tensor `name` has the expected shape.
void require_shape(const std::string& origin, const std::string& name,
                   const std::vector<std::uint64_t>& shape,
                   const std::vector<std::uint64_t>& expected);

}  // namespace coild::model
