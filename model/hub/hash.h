// The hub names a file by its SHA-256 if it is large, and else by its Git object id, a SHA-1.
#pragma once

#include <string_view>

#include "model/io/file.h"

namespace coild::model {

bool is_git_id(std::string_view text);
bool is_sha256(std::string_view text);

/// `hash` is a Git object id or a SHA-256, in lower-case hexadecimal.
bool has_hash(const File& file, std::string_view hash);

}  // namespace coild::model
