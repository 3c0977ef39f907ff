#pragma once

#include "model/architectures/architecture.h"

namespace coild::model {

extern const Architecture llama, qwen2, qwen3;

}  // namespace coild::model
