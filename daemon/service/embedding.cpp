#include "daemon/service/embedding.h"

#include <openssl/evp.h>

#include <bit>
#include <nlohmann/json.hpp>

namespace coild::daemon {

Json embedding_json(std::span<const float> values, std::string_view encoding_format) {
    if (encoding_format != "base64") {
        Json list = Json::array();
        for (const float value : values) list.push_back(as_decimal(value));
        return list;
    }
    static_assert(std::endian::native == std::endian::little);
    // OpenSSL also writes a zero at the end, where a string has one anyway.
    std::string text((values.size_bytes() + 2) / 3 * 4, '\0');
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                    reinterpret_cast<const unsigned char*>(values.data()),
                    static_cast<int>(values.size_bytes()));
    return text;
}

}  // namespace coild::daemon
