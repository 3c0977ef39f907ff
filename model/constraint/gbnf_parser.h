// The syntax of GBNF, llama.cpp's notation for grammars.
#pragma once

#include <string>
#include <vector>

#include "model/constraint/code_points.h"
#include "model/constraint/grammar.h"

namespace coild::model::constraints {

struct GbnfNode {
    enum class Kind { literal, characters, reference, sequence, choice, repeat };

    Kind kind = Kind::sequence;
    std::vector<GbnfNode> parts;
    std::string text;
    CodePoints characters;
    std::size_t rule = 0;
    std::uint32_t low = 0, high = 0;  ///< How often the one part is repeated.
};

/// Returns the body of each rule, with that of `root` first. `source` is UTF-8.
std::vector<GbnfNode> parse_gbnf(std::string_view source);

}  // namespace coild::model::constraints
