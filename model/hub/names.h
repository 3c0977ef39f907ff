// The names of models on the hub: REPOSITORY, or REPOSITORY:QUANT for one of its GGUF files.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace coild::model {

struct HubName {
    /// Splits the name, and checks nothing.
    explicit HubName(std::string_view name);

    bool is_valid() const;

    std::string repository;
    std::string quant;  ///< Such as Q4_K_M in any case, or a file's name. It may be empty.
};

/// Whether `text` is safe in a URL and as a relative path that stays inside its folder.
bool is_plain_path(std::string_view text);

/// Returns the GGUF models among a repository's files. A split model is listed by its first part.
std::vector<std::string> gguf_models(std::span<const std::string> files);

/// Whether `quant` picks this GGUF file. An empty `quant` picks every file.
bool picks(std::string_view quant, const std::string& file);

/// The file whose path is `quant`, or else all that it picks.
std::vector<std::string> picked_files(std::string_view quant, std::span<const std::string> models);

/// The shortest name that picks `file` alone among the repository's `models`.
std::string gguf_name(const std::string& repository, const std::string& file,
                      std::span<const std::string> models);

/// Throws std::runtime_error that says that `name` could mean any of `choices`.
[[noreturn]] void fail_as_ambiguous(std::string_view name, std::span<const std::string> choices);

}  // namespace coild::model
