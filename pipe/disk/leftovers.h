// Files and folders that a process removes when it is done, or the next one if it was killed.
#pragma once

#include <filesystem>
#include <string_view>

namespace coild::pipe {

/// Keeps an open file or folder from `remove_leftovers` until it is closed. It must still be empty.
void mark_in_use(int descriptor);

/// Removes this user's entries in `parent` whose names start with `prefix`, unless they are in use.
void remove_leftovers(const std::filesystem::path& parent, std::string_view prefix);

}  // namespace coild::pipe
