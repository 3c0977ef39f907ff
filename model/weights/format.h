#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/network.h"

namespace coild::model {

/// How a matrix's elements are stored on the device.
struct MatrixFormat {
    std::string_view name;
    std::uint32_t bits = 0;
    bool quantized = false;  ///< Integers in blocks that share a scale, rather than floats.
};

/// A choice of `--weights`.
struct WeightFormat {
    MatrixFormat coil;
    MatrixFormat head;

    std::string_view name() const { return coil.name; }
};

std::vector<std::string> weight_format_names();

/// Throws std::invalid_argument, listing the names, if `name` is not one of them.
WeightFormat weight_format(std::string_view name);

/// The format that holds a model's matrices as they were published. It is q8 if they mix ways of
/// quantising, and a quantised coil always gets a quantised head.
WeightFormat published_format(const Network& network, const Checkpoint& checkpoint);

}  // namespace coild::model
