// The sizes of the recurrent states, as kernels/ops/recurrence.cl lays them out.
#pragma once

#include <algorithm>
#include <cstddef>

#include "kernels/abi/pages.h"
#include "kernels/abi/steps.h"
#include "model/graph/operations.h"

namespace coild::pipe {

struct StateBytes {
    std::size_t slot = 0;  ///< With the notes of its draft rows.
    std::size_t snapshot = 0;
};

inline StateBytes state_bytes(const model::op::Convolve& filter) {
    const std::size_t row = filter.width * sizeof(float);
    return {row * (std::size_t{kernels::max_drafts} + kernels::max_taps),
            row * std::max(filter.taps - 1, 1U)};
}

inline StateBytes state_bytes(const model::op::DeltaRule& rule) {
    const std::size_t all_heads = rule.value_heads * sizeof(float);
    const std::size_t matrices = all_heads * rule.key_width * rule.value_width;
    const std::size_t note = all_heads * (rule.value_width + rule.key_width + 16);
    return {matrices + kernels::max_drafts * note, matrices};
}

}  // namespace coild::pipe
