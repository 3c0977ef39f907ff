#pragma once

#include <string>
#include <vector>

#include "model/checkpoint/checkpoint.h"

namespace coild::model {

/// A factor for each input of a quantised output head, from the gain of the norm before it. That
/// gain can make a few inputs far larger than the rest, which would coarsen their blocks of
/// activations and magnify their weights' errors. Dividing those inputs by a factor and multiplying
/// their weights by it evens that out, and changes no product.
std::vector<float> balance_factors(const Checkpoint& checkpoint, const std::string& gain_tensor);

}  // namespace coild::model
