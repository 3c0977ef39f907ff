#include "daemon/schema/json_writer.h"

#include <fmt/core.h>

namespace coild::daemon {

JsonWriter& JsonWriter::open(char bracket) {
    separate();
    out_ += bracket;
    after_value_ = false;
    return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
    out_ += bracket;
    after_value_ = true;
    return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
    value(name);
    out_ += ':';
    after_value_ = false;
    return *this;
}

JsonWriter& JsonWriter::raw(std::string_view json) {
    separate();
    out_ += json;
    return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
    separate();
    out_ += '"';
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char byte = text[i];
        if (byte == '"' || byte == '\\') {
            out_ += '\\';
            out_ += byte;
        } else if (byte == '\n') {
            out_ += "\\n";
        } else if (static_cast<unsigned char>(byte) < 0x20) {
            out_ += fmt::format("\\u{:04x}", static_cast<int>(byte));
        } else if (byte == '\xc2' && text.substr(i, 2) == "\u0085") {
            // JSON allows this character and the two below, but some readers end a line at them.
            out_ += "\\u0085";
            i += 1;
        } else if (byte == '\xe2' &&
                   (text.substr(i, 3) == "\u2028" || text.substr(i, 3) == "\u2029")) {
            out_ += text[i + 2] == '\xa8' ? "\\u2028" : "\\u2029";
            i += 2;
        } else {
            out_ += byte;
        }
    }
    out_ += '"';
    return *this;
}

void JsonWriter::separate() {
    if (after_value_) out_ += ',';
    after_value_ = true;
}

}  // namespace coild::daemon
