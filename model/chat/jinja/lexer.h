#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace coild::model::jinja {

struct Lexeme {
    enum class Kind {
        text,       ///< Text between tags, without the white space that they trim.
        print,      ///< {{
        statement,  ///< {%
        close,      ///< }} or %}
        name,
        string,  ///< Its escapes are resolved.
        number,
        symbol,
        end,
    };

    Kind kind;
    std::string text;
    int line;
};

/// Cuts valid UTF-8 as Jinja does with trim_blocks and lstrip_blocks. The last lexeme is `end`.
std::vector<Lexeme> lex(std::string_view source);

}  // namespace coild::model::jinja
