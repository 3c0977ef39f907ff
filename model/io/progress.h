#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace coild::model {

/// A callback that is told how far a slow job, such as a download, has come. `total` is 0 when it
/// is unknown. The callback may be empty, and it may throw to abandon the job.
using Progress =
    std::function<void(std::string_view what, std::uint64_t done, std::uint64_t total)>;

}  // namespace coild::model
