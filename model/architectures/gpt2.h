#pragma once

#include "model/architectures/architecture.h"

namespace coild::model {

extern const Architecture gpt2;

}  // namespace coild::model
