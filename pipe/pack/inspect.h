#pragma once

#include <filesystem>
#include <ostream>

namespace coild::pipe {

/// Checks every byte of a pack and prints what it holds, as text or as one JSON object. It needs no
/// device, and runs nothing from the pack.
void inspect_pack(const std::filesystem::path& path, bool json, std::ostream& out);

}  // namespace coild::pipe
