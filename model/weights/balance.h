#pragma once

#include <vector>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/network.h"

namespace coild::model {

/// A factor for each input of the head. The final norm makes a few inputs far larger than the rest,
/// which would coarsen their blocks of activations and magnify their weights' errors. Dividing
/// those inputs by a factor and multiplying their weights by it evens that out, and changes no
/// product.
std::vector<float> head_balance(const Network& network, const Checkpoint& checkpoint);

}  // namespace coild::model
