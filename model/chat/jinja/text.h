// What Python does with strings, done to valid UTF-8 so that every byte keeps its mark.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/tokenizer/marked_text.h"

namespace coild::model::jinja {

enum class Sides { left, right, both };
enum class Case { lower, upper, capitalized, title };

std::size_t count_characters(std::string_view text);

/// Like `find`, but in linear time whatever the two are.
std::size_t find_text(std::string_view text, std::string_view part, std::size_t from = 0);

/// `text` without those of `characters`, or else without white space, at its ends.
std::string_view stripped(std::string_view text, Sides sides,
                          std::optional<std::string_view> characters = std::nullopt);

/// `part` is a view into `text`.
MarkedText marked_part(const MarkedText& text, std::string_view part);

/// Cuts at the first `limit` separators, or at runs of white space if there is no separator. A
/// negative limit is none. The results are views into `text`.
std::vector<std::string_view> split_text(std::string_view text,
                                         std::optional<std::string_view> separator,
                                         std::int64_t limit);

std::vector<std::string_view> split_lines(std::string_view text);

MarkedText replaced(const MarkedText& text, std::string_view from, const MarkedText& to,
                    std::int64_t limit);

/// Each character maps to one other, so "ß" does not become "SS".
MarkedText in_case(const MarkedText& text, Case wanted);

/// Python's `repr`.
MarkedText python_literal(const MarkedText& text);

}  // namespace coild::model::jinja
