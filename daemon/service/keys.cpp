#include "daemon/service/keys.h"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <bit>
#include <sstream>
#include <stdexcept>

#include "model/io/file.h"
#include "model/io/text.h"

namespace coild::daemon {
namespace {

constexpr std::size_t max_key_file_bytes = 1 << 20;

std::array<unsigned char, SHA256_DIGEST_LENGTH> hash_key(std::string_view key) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
    if (!SHA256(reinterpret_cast<const unsigned char*>(key.data()), key.size(), hash.data()))
        throw std::runtime_error("OpenSSL cannot compute SHA-256.");
    return hash;
}

/// A key must be able to travel in an HTTP header.
bool is_valid_key(std::string_view key) {
    return key.size() <= Keys::max_key_bytes &&
           std::ranges::all_of(key, [](char letter) { return letter > ' ' && letter <= '~'; });
}

std::string read_key_file(const std::filesystem::path& file) {
    try {
        return model::read_text_file(file, max_key_file_bytes);
    } catch (const std::runtime_error& error) {
        throw std::invalid_argument(error.what());
    }
}

}  // namespace

Keys::Keys(const std::filesystem::path& file) : Keys(read_key_file(file), file.string()) {}

Keys::Keys(const std::string& text, const std::string& origin) {
    std::istringstream lines(text);
    std::size_t number = 0;
    for (std::string line; std::getline(lines, line);) {
        ++number;
        const std::string_view key = model::trimmed(line);
        if (key.empty() || key.starts_with('#')) continue;
        if (!is_valid_key(key)) {
            throw std::invalid_argument(
                fmt::format("{}, line {}: a key is up to {} ASCII characters, without spaces.",
                            origin, number, max_key_bytes));
        }
        hashes_.push_back(hash_key(key));
    }
    // If an empty file meant that no key is needed, emptying it by accident would let everyone in.
    if (empty()) throw std::invalid_argument(origin + " has no keys. Write one on each line.");
}

std::uint64_t Keys::id_of(std::string_view key) {
    return std::bit_cast<std::array<std::uint64_t, 4>>(hash_key(key)).front();
}

bool Keys::contain(std::string_view key) const {
    const auto presented = hash_key(key);
    bool found = false;
    for (const auto& hash : hashes_)
        found |= CRYPTO_memcmp(hash.data(), presented.data(), hash.size()) == 0;
    return found;
}

}  // namespace coild::daemon
