#include "model/chat/jinja/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "model/chat/jinja/value.h"
#include "model/io/error.h"
#include "model/io/utf8.h"

namespace coild::model::jinja {
namespace {

utf8proc_int32_t point_of(std::string_view character) {
    return static_cast<utf8proc_int32_t>(code_point_of(character));
}

bool ends_line(utf8proc_int32_t point) {
    return (point >= '\n' && point <= '\r') || (point >= 0x1C && point <= 0x1E) || point == 0x85 ||
           point == 0x2028 || point == 0x2029;
}

bool is_python_space(std::string_view character) {
    const utf8proc_int32_t point = point_of(character);
    return point == '\t' || point == 0x1F || ends_line(point) ||
           utf8proc_category(point) == UTF8PROC_CATEGORY_ZS;
}

/// Keeps a text of separators from becoming a list that is many times its size.
void add_part(std::vector<std::string_view>& parts, std::string_view part) {
    parts.push_back(part);
    check_size(parts.size() * sizeof(Value));
}

}  // namespace

std::size_t find_text(std::string_view text, std::string_view part, std::size_t from) {
    if (part.empty()) return from;
    if (from >= text.size()) return std::string_view::npos;
    const void* found = ::memmem(text.data() + from, text.size() - from, part.data(), part.size());
    return found == nullptr ? std::string_view::npos
                            : static_cast<const char*>(found) - text.data();
}

std::string_view stripped(std::string_view text, Sides sides,
                          std::optional<std::string_view> characters) {
    std::set<std::string_view> listed;
    for (std::size_t at = 0; characters && at < characters->size();) {
        at += listed.insert(character_at(*characters, at)).first->size();
    }
    const auto goes = [&](std::string_view character) {
        return !character.empty() &&
               (characters ? listed.contains(character) : is_python_space(character));
    };
    while (sides != Sides::right && goes(character_at(text, 0))) {
        text.remove_prefix(character_at(text, 0).size());
    }
    while (sides != Sides::left && goes(character_before(text, text.size()))) {
        text.remove_suffix(character_before(text, text.size()).size());
    }
    return text;
}

MarkedText marked_part(const MarkedText& text, std::string_view part) {
    const std::size_t begin = part.data() - text.view().data();
    return text.slice(begin, begin + part.size());
}

std::vector<std::string_view> split_text(std::string_view text,
                                         std::optional<std::string_view> separator,
                                         std::int64_t limit) {
    std::vector<std::string_view> parts;
    if (separator) {
        if (separator->empty()) fail("the separator is empty");
        for (std::size_t at;
             limit != 0 && (at = find_text(text, *separator)) != std::string_view::npos;
             limit -= limit > 0 ? 1 : 0) {
            add_part(parts, text.substr(0, at));
            text.remove_prefix(at + separator->size());
        }
        parts.push_back(text);
        return parts;
    }
    while (!(text = stripped(text, Sides::left)).empty()) {
        std::size_t end = std::ssize(parts) == limit ? text.size() : 0;
        while (end < text.size() && !is_python_space(character_at(text, end))) {
            end += character_at(text, end).size();
        }
        add_part(parts, text.substr(0, end));
        text.remove_prefix(end);
    }
    return parts;
}

std::vector<std::string_view> split_lines(std::string_view text) {
    std::vector<std::string_view> lines;
    std::size_t begin = 0;
    for (std::size_t at = 0; at < text.size();) {
        const std::string_view character = character_at(text, at);
        const std::size_t next = at + (text.substr(at).starts_with("\r\n") ? 2 : character.size());
        if (ends_line(point_of(character))) {
            add_part(lines, text.substr(begin, at - begin));
            begin = next;
        }
        at = next;
    }
    if (begin < text.size()) lines.push_back(text.substr(begin));
    return lines;
}

MarkedText replaced(const MarkedText& text, std::string_view from, const MarkedText& to,
                    std::int64_t limit) {
    MarkedText result;
    std::size_t done = 0;
    for (std::size_t at = 0; limit != 0 && at <= text.size(); limit -= limit > 0 ? 1 : 0) {
        at = find_text(text.view(), from, at);
        if (at == std::string_view::npos) break;
        result.append(text, done, at);
        result.append(to);
        check_size(result.size());
        done = at += from.size();
        // The empty string is found before each character and at the end.
        if (from.empty()) at += std::max<std::size_t>(1, character_at(text.view(), at).size());
    }
    result.append(text, done);
    return result;
}

MarkedText in_case(const MarkedText& text, Case wanted) {
    MarkedText result;
    bool in_word = false;
    for (std::size_t at = 0; at < text.size();) {
        const std::string_view character = character_at(text.view(), at);
        const utf8proc_int32_t point = point_of(character);
        const bool up = wanted == Case::upper || (wanted == Case::capitalized && at == 0) ||
                        (wanted == Case::title && !in_word);
        result.append(utf8_of(up ? utf8proc_toupper(point) : utf8proc_tolower(point)),
                      text.is_untrusted(at));
        in_word = utf8proc_toupper(point) != utf8proc_tolower(point);
        at += character.size();
    }
    return result;
}

}  // namespace coild::model::jinja
