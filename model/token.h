#pragma once

#include <cstdint>

namespace coild::model {

using Token = std::int32_t;

}  // namespace coild::model
