// Temporary files and folders. Their process removes them when it is done; if it is killed first,
// a later process does.
#pragma once

#include <filesystem>
#include <string_view>

namespace coild::pipe {

/// Protects an open file or folder from remove_leftovers() until it is closed. Call it while the
/// file or folder is still empty.
void mark_in_use(int descriptor);

/// Removes this user's entries in `parent` whose names start with `prefix`, unless they are in use.
void remove_leftovers(const std::filesystem::path& parent, std::string_view prefix);

}  // namespace coild::pipe
