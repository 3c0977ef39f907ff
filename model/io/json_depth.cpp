#include "model/io/json_depth.h"

namespace coild::model {

bool nests_deeper_than(std::string_view text, std::uint32_t max_depth) {
    std::uint32_t depth = 0;
    bool in_string = false;
    for (std::size_t at = 0; at < text.size() && depth <= max_depth; ++at) {
        const char byte = text[at];
        if (byte == '"') {
            in_string = !in_string;
        } else if (in_string) {
            if (byte == '\\') ++at;
        } else if (byte == '[' || byte == '{') {
            ++depth;
        } else if (byte == ']' || byte == '}') {
            if (depth > 0) --depth;
        }
    }
    return depth > max_depth;
}

}  // namespace coild::model
