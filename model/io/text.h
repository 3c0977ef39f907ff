// Small operations on ASCII white space and byte order marks.
#pragma once

#include <string_view>

namespace coild::model {

/// White space as JSON defines it.
inline constexpr std::string_view white_space = " \t\r\n";

inline bool is_space(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

/// Returns `text` without the white space at its two ends.
inline std::string_view trimmed(std::string_view text) {
    text = text.substr(0, text.find_last_not_of(white_space) + 1);
    return text.empty() ? text : text.substr(text.find_first_not_of(white_space));
}

inline std::string_view without_bom(std::string_view text) {
    constexpr std::string_view bom = "\xEF\xBB\xBF";
    return text.starts_with(bom) ? text.substr(bom.size()) : text;
}

}  // namespace coild::model
