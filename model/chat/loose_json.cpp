#include "model/chat/loose_json.h"

#include "model/constraint/dialect.h"
#include "model/io/json.h"

namespace coild::model {
namespace {

constexpr int max_loose_depth = 48;

bool is_word_byte(char byte) {
    return key_delimiters.find(byte) == std::string_view::npos;
}

bool starts_string(Scanner& text) {
    return text.peek() == '"' || text.peek() == '\'' || text.is_before(gemma_quote);
}

// Each copy_ function appends JSON to `out`. What they let through, such as a bad number, is found
// when the whole is checked.

bool copy_string(Scanner& text, std::string& out) {
    if (text.take(gemma_quote)) {
        out += json_string(text.take_until({gemma_quote}));
        return text.take(gemma_quote);
    }
    const char quote = text.take_byte();
    out += '"';
    while (!text.at_end() && text.peek() != quote) {
        const char byte = text.take_byte();
        if (byte == '\\' &&
            std::string_view(R"("\/bfnrtu)").find(text.peek()) != std::string_view::npos) {
            out += {byte, text.take_byte()};
        } else if (byte == '\\' && text.take("'")) {
            out += '\'';
        } else if (byte == '\\' || byte == '"' || static_cast<unsigned char>(byte) < ' ') {
            const std::string escaped = json_string({&byte, 1});
            out.append(escaped, 1, escaped.size() - 2);
        } else {
            out += byte;
        }
    }
    out += '"';
    return text.take({&quote, 1});
}

/// Leaves the text before `close`.
bool take_separated(Scanner& text, std::string_view close, const std::function<bool()>& take_item) {
    for (text.take_space(); !text.is_before(close); text.take_space()) {
        if (!take_item()) return false;
        text.take_space();
        if (!text.take(",")) return text.is_before(close);
    }
    return true;
}

bool copy_value(Scanner& text, std::string& out, int depth);

bool copy_members(Scanner& text, std::string_view assignment, std::string_view close,
                  std::string& out, int depth) {
    out += '{';
    const bool is_whole = take_members(text, assignment, close, [&](const std::string& key) {
        out += (out.ends_with('{') ? "" : ",") + key + ':';
        return copy_value(text, out, depth + 1);
    });
    out += '}';
    return is_whole;
}

bool copy_items(Scanner& text, std::string_view close, std::string& out, int depth) {
    out += '[';
    const bool is_whole = take_separated(text, close, [&] {
        if (!out.ends_with('[')) out += ',';
        return copy_value(text, out, depth + 1);
    });
    out += ']';
    return is_whole && text.take(close);
}

bool copy_value(Scanner& text, std::string& out, int depth) {
    if (depth > max_loose_depth) return false;
    if (starts_string(text)) return copy_string(text, out);
    if (text.take("{")) return copy_members(text, ":", "}", out, depth) && text.take("}");
    if (text.take("[")) return copy_items(text, "]", out, depth);
    if (text.take("(")) return copy_items(text, ")", out, depth);
    const std::string_view word = text.take_while(is_word_byte);
    const std::string_view json = word == "True"    ? "true"
                                  : word == "False" ? "false"
                                  : word == "None"  ? "null"
                                                    : word;
    out += json;
    return is_json(json);
}

}  // namespace

bool take_members(Scanner& text, std::string_view assignment, std::string_view close,
                  const std::function<bool(const std::string& key)>& take_member) {
    return take_separated(text, close, [&] {
        std::string key;
        if (starts_string(text)) {
            if (!copy_string(text, key)) return false;
        } else {
            const std::string_view word = text.take_while(is_word_byte);
            if (word.empty()) return false;
            key = json_string(word);
        }
        text.take_space();
        if (!text.take(assignment)) return false;
        text.take_space();
        return take_member(key);
    });
}

std::optional<std::string> take_value(Scanner& text) {
    const std::size_t start = text.position();
    std::string json;
    if (!copy_value(text, json, 0)) return std::nullopt;
    if (is_json(text.since(start))) return std::string(text.since(start));
    return is_json(json) ? std::optional(json) : std::nullopt;
}

std::optional<std::string> take_keywords(Scanner& text) {
    std::string json;
    return copy_members(text, "=", ")", json, 0) && is_json(json) ? std::optional(json)
                                                                  : std::nullopt;
}

}  // namespace coild::model
