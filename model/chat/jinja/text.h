// Python's string operations on valid UTF-8. They keep the mark of every byte.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/tokenizer/marked_text.h"

namespace coild::model::jinja {

enum class Sides { left, right, both };
enum class Case { lower, upper, capitalized, title };

/// Like `std::string_view::find`, but in linear time for any input.
std::size_t find_text(std::string_view text, std::string_view part, std::size_t from = 0);

/// Python's `strip`. It removes `characters`, or else white space, from the ends of `text`.
std::string_view stripped(std::string_view text, Sides sides,
                          std::optional<std::string_view> characters = std::nullopt);

/// Copies `part`, which is a view into `text`, with its marks.
MarkedText marked_part(const MarkedText& text, std::string_view part);

/// Cuts at the first `limit` separators, or at runs of white space if there is no separator. A
/// negative limit means all. The results are views into `text`.
std::vector<std::string_view> split_text(std::string_view text,
                                         std::optional<std::string_view> separator,
                                         std::int64_t limit);

std::vector<std::string_view> split_lines(std::string_view text);

MarkedText replaced(const MarkedText& text, std::string_view from, const MarkedText& to,
                    std::int64_t limit);

/// Each character maps to one other, so "ß" does not become "SS".
MarkedText in_case(const MarkedText& text, Case wanted);

}  // namespace coild::model::jinja
