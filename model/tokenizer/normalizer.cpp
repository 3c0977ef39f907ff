#include "model/tokenizer/normalizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

#include "model/io/error.h"
#include "model/io/utf8.h"
#include "model/tokenizer/unicode_additions.h"

namespace coild::model {
namespace {

std::vector<utf8proc_int32_t> decomposed(std::string_view text) {
    std::vector<utf8proc_int32_t> points;
    for (std::size_t at = 0; at < text.size();) {
        const std::string_view character = character_at(text, at);
        at += character.size();
        std::array<utf8proc_int32_t, 4> parts{};  // No canonical decomposition is longer.
        const auto count =
            utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code_point_of(character)),
                                    parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
        points.insert(points.end(), parts.begin(), parts.begin() + count);
    }
    return points;
}

// utf8proc_NFC sorts combining marks in quadratic time, which a request could exploit. So this uses
// the library to decompose and to compose, and does the sorting itself.
std::string composed(std::string_view text) {
    std::vector<utf8proc_int32_t> points = decomposed(text);
    const auto order = [](utf8proc_int32_t point) {
        return utf8proc_get_property(point)->combining_class;
    };
    for (auto begin = points.begin(); begin != points.end();) {
        const auto end = std::find_if(begin, points.end(), [&](auto p) { return order(p) == 0; });
        if (end - begin > 1) {
            std::stable_sort(begin, end, [&](auto a, auto b) { return order(a) < order(b); });
        }
        begin = end == points.end() ? end : end + 1;
    }
    points.resize(utf8proc_normalize_utf32(
        points.data(), std::ssize(points),
        static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE)));
    std::string result;
    for (const utf8proc_int32_t point : points) result += utf8_of(point);
    return result;
}

}  // namespace

Normalizer::Normalizer(std::string_view pattern, Change change, std::string prefix)
    : pattern_(pattern), change_(std::move(change)), prefix_(std::move(prefix)) {}

Normalizer Normalizer::rewrite(std::string_view pattern, Change change) {
    return {pattern, std::move(change), ""};
}

// The pattern finds the stretches that NFC can change: runs of non-ASCII characters, with the ASCII
// character before them. It leaves out the characters that the tables of `tokenizers` lack,
// U+11930, which is the second half of one of those, and U+11A7, which utf8proc 2.8 would drop
// after a Hangul syllable.
Normalizer Normalizer::compose() {
    return rewrite(fmt::format(R"([\x00-\x7F]?[^\x00-\x7F\x{{11A7}}\x{{11930}}{}{}]+)",
                               unknown_to_nfc, added_word),
                   composed);
}

Normalizer Normalizer::prepend(std::string prefix) {
    return {"", nullptr, std::move(prefix)};
}

Normalizer Normalizer::replace(std::string_view pattern, std::string replacement) {
    return rewrite(pattern,
                   [text = std::move(replacement)](std::string_view /*match*/) { return text; });
}

Normalizer Normalizer::decompose() {
    return rewrite(fmt::format(R"([^\x00-\x7F{}]+)", unknown_to_nfc), [](std::string_view text) {
        std::string result;
        for (const utf8proc_int32_t point : decomposed(text)) result += utf8_of(point);
        return result;
    });
}

// Each character is changed by itself, so a last sigma is like any other.
Normalizer Normalizer::lower_case() {
    return rewrite(R"([A-Z\x80-\x{10FFFF}])", [](std::string_view character) {
        const auto point = static_cast<utf8proc_int32_t>(code_point_of(character));
        return point == 0x130 ? "i\u0307" : utf8_of(utf8proc_tolower(point));
    });
}

MarkedText Normalizer::apply(const MarkedText& text, std::size_t max_bytes) const {
    MarkedText result;
    const auto check_growth = [&] {
        if (result.size() <= max_bytes) return;
        fail("The tokenizer's normalizer makes a text grow past the limit of {} bytes.",
             with_commas(max_bytes));
    };
    std::size_t done = 0;
    if (!change_) {
        if (!text.empty()) result.append(prefix_);
    } else {
        pattern_.find_all(text.view(), [&](std::size_t begin, std::size_t end) {
            const std::string_view before = text.view().substr(begin, end - begin);
            const std::string after = change_(before);
            // An unchanged start of the match keeps its own marks. It may be the end of a special
            // token that the template wrote, which must stay trusted.
            std::size_t same = 0;
            while (same < before.size() &&
                   std::string_view(after).substr(same).starts_with(character_at(before, same))) {
                same += character_at(before, same).size();
            }
            result.append(text, done, begin + same);
            result.append(std::string_view(after).substr(same), text.any_untrusted(begin, end));
            check_growth();
            done = end;
        });
    }
    result.append(text, done);
    check_growth();
    return result;
}

}  // namespace coild::model
