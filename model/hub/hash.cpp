#include "model/hub/hash.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "model/io/error.h"

namespace coild::model {
namespace {

bool is_hexadecimal(std::string_view text) {
    return text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

bool is_git_id(std::string_view text) {
    return text.size() == 40 && is_hexadecimal(text);
}

bool is_sha256(std::string_view text) {
    return text.size() == 64 && is_hexadecimal(text);
}

bool has_hash(const File& file, std::string_view hash) {
    const auto check = [&](int result) {
        if (result != 1) fail("OpenSSL could not hash {}.", file.path().string());
    };
    const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hasher(EVP_MD_CTX_new(),
                                                                    EVP_MD_CTX_free);
    check(hasher ? 1 : 0);
    check(EVP_DigestInit_ex(hasher.get(), is_git_id(hash) ? EVP_sha1() : EVP_sha256(), nullptr));

    const std::uint64_t size = file.size();
    if (is_git_id(hash)) {
        const std::string header = fmt::format("blob {}", size);
        check(EVP_DigestUpdate(hasher.get(), header.c_str(), header.size() + 1));  // With its NUL.
    }
    std::vector<std::byte> buffer(std::min<std::uint64_t>(size, 1 << 20));
    for (std::uint64_t done = 0; done < size; done += buffer.size()) {
        buffer.resize(std::min<std::uint64_t>(buffer.size(), size - done));
        file.read(done, buffer);
        check(EVP_DigestUpdate(hasher.get(), buffer.data(), buffer.size()));
    }
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    unsigned length = 0;
    check(EVP_DigestFinal_ex(hasher.get(), digest.data(), &length));
    return hash == fmt::format("{:02x}", fmt::join(digest.begin(), digest.begin() + length, ""));
}

}  // namespace coild::model
