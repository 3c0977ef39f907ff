// Small changes to a test's surroundings.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "tests/fixtures/temporary_folder.h"

namespace coild::tests {

/// Applies a JSON merge patch (RFC 7386) to a file, in which null removes a member.
inline void patch_json(const std::filesystem::path& path, std::string_view patch) {
    nlohmann::json content = nlohmann::json::parse(read_file(path));
    content.merge_patch(nlohmann::json::parse(patch));
    write_file(path, content.dump());
}

/// Sets an environment variable, or unsets it, until the end of the scope.
class ScopedVariable {
public:
    ScopedVariable(const char* name, const std::optional<std::string>& value) : name_(name) {
        if (const char* before = std::getenv(name)) before_ = before;
        set(value);
    }
    ScopedVariable(const ScopedVariable&) = delete;
    ScopedVariable& operator=(const ScopedVariable&) = delete;
    ~ScopedVariable() { set(before_); }

private:
    void set(const std::optional<std::string>& value) const {
        if (value) {
            ::setenv(name_, value->c_str(), 1);
        } else {
            ::unsetenv(name_);
        }
    }

    const char* name_;
    std::optional<std::string> before_;
};

}  // namespace coild::tests
