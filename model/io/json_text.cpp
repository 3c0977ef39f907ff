#include "model/io/json_text.h"

#include "model/io/utf8.h"

namespace coild::model {

std::string json_escape(char byte) {
    if (static_cast<unsigned char>(byte) >= 0x20 && byte != '"' && byte != '\\') return {};
    constexpr std::string_view plain = "\"\\\b\f\n\r\t", letters = "\"\\bfnrt";
    const std::size_t at = plain.find(byte);
    if (at != std::string_view::npos) return {'\\', letters[at]};
    return fmt::format("\\u{:04x}", static_cast<int>(byte));
}

std::string json_string(std::string_view text) {
    if (valid_utf8_length(text) < text.size()) return json_string(repair_utf8(text));
    std::string json = "\"";
    for (const char byte : text) {
        const std::string escape = json_escape(byte);
        if (escape.empty()) json += byte;
        json += escape;
    }
    return json += '"';
}

void JsonObjectText::add_json(std::string_view key, std::string_view json) {
    text_.append(text_.size() > 1 ? "," : "").append(json_string(key)).append(":").append(json);
}

}  // namespace coild::model
