#pragma once

#include <cstdint>

namespace coild::pipe {

/// The units in which a model keeps a prefix: blocks of keys and values for the layers that see all
/// positions and for those with a window, and snapshots of a recurrent state.
enum class StateKind { full, windowed, snapshot };

/// One unit of a prefix's state.
struct StatePart {
    StateKind kind = StateKind::full;
    std::uint32_t block = 0;  ///< The block of tokens that it covers, or ends with.
    std::uint32_t id = 0;     ///< Its number on the device, if it is there.
};

}  // namespace coild::pipe
