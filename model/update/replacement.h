// Tensors from a file or a folder that take the place of a model's own.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/network.h"
#include "model/update/slots.h"

namespace coild::model {

/// Where the values of a slot are kept.
struct Stored {
    Checkpoint checkpoint;
    std::string name;
    bool turned = false;  ///< It is kept as the transpose of what the slot takes.
};

/// Opens a whole checkpoint or a file of some tensors, checks it against the network being served,
/// and returns its tensors under their slots' names.
std::map<std::string, Stored> open_replacement(const std::filesystem::path& path,
                                               const Network& network, const Slots& slots);

}  // namespace coild::model
