#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace coild::daemon {

/// Secrets that clients present. Only their hashes are kept.
class Keys {
public:
    Keys() = default;

    /// Reads one key from each line, and skips blank lines and those that start with #. Throws
    /// std::invalid_argument, which never quotes a key, for a bad file or one without keys.
    explicit Keys(const std::filesystem::path& file);

    /// The same for a text. Messages call it `origin`.
    Keys(const std::string& text, const std::string& origin);

    bool empty() const { return hashes_.empty(); }

    /// The time that this takes reveals neither how close `key` is to a key nor which one it
    /// matches.
    bool contain(std::string_view key) const;

    /// A number that tells keys apart and does not reveal them.
    static std::uint64_t id_of(std::string_view key);

    static constexpr std::size_t max_key_bytes = 1024;

private:
    std::vector<std::array<unsigned char, 32>> hashes_;
};

}  // namespace coild::daemon
