#include "model/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <limits>
#include <new>
#include <optional>

#include "model/io/error.h"
#include "model/tokenizer/unicode_additions.h"

namespace coild::model {
namespace {

std::string pcre2_reason(int error) {
    std::array<PCRE2_UCHAR, 256> text{};
    pcre2_get_error_message(error, text.data(), text.size());
    return reinterpret_cast<const char*>(text.data());
}

// Rewrites character classes to what they mean in `tokenizers`. PCRE2's own \s includes U+180E, its
// \w lacks combining marks, and its version of Unicode may be older.
std::string with_reference_classes(std::string_view source) {
    const std::array<std::pair<std::string_view, std::string>, 10> classes{{
        {R"(\s)", R"(\p{White_Space})"},
        {R"(\S)", R"(\P{White_Space})"},
        {R"(\w)", R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})" + std::string(added_word)},
        {R"(\p{L})", R"(\p{L})" + std::string(added_letters)},
        {R"(\p{N})", R"(\p{N})" + std::string(added_numbers)},
        {R"(\p{Lu})", R"(\p{Lu})" + std::string(added_capitals)},
        {R"(\p{Ll})", R"(\p{Ll})" + std::string(added_small_letters)},
        {R"(\p{Lm})", R"(\p{Lm})" + std::string(added_modifiers)},
        {R"(\p{Lo})", R"(\p{Lo})" + std::string(added_caseless)},
        {R"(\p{M})", R"(\p{M})" + std::string(added_marks)},
    }};
    std::string result;
    bool in_brackets = false;
    while (!source.empty()) {
        std::string_view unit = source.substr(0, source[0] == '\\' ? 2 : 1);
        std::string rewritten(unit);
        for (const auto& [name, members] : classes) {
            if (!source.starts_with(name)) continue;
            unit = name;
            rewritten = in_brackets ? members : "[" + members + "]";
        }
        if (unit == "[" || unit == "]") in_brackets = unit == "[";
        result += rewritten;
        source.remove_prefix(unit.size());
    }
    return result;
}

/// The state of one thread's searches.
class Search {
public:
    Search() {
        if (!data_ || !settings_) throw std::bad_alloc();
    }

    /// The offsets at which the next match begins and ends.
    std::optional<std::pair<std::size_t, std::size_t>> find(const pcre2_code* code,
                                                            std::string_view text,
                                                            std::size_t from) {
        // The limit grows with the text, so a long word fits it and runaway backtracking does not.
        const std::size_t steps = 1'000'000 + 100 * (text.size() - from);
        pcre2_set_match_limit(settings_.get(),
                              static_cast<std::uint32_t>(std::min<std::size_t>(
                                  steps, std::numeric_limits<std::uint32_t>::max())));
        // Checking the UTF-8 again for each match would take quadratic time.
        const int result =
            pcre2_match(code, reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from,
                        PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, data_.get(), settings_.get());
        if (result == PCRE2_ERROR_NOMATCH) return std::nullopt;
        if (result < 0)
            fail("A regular expression from the model's files failed on this text: {}.",
                 pcre2_reason(result));
        const PCRE2_SIZE* offsets = pcre2_get_ovector_pointer(data_.get());
        return std::pair(offsets[0], offsets[1]);
    }

private:
    std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data_{
        pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
    std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> settings_{
        pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

}  // namespace

Pattern::Pattern(std::string_view source) : code_(nullptr, pcre2_code_free) {
    // Rewriting makes each \w hundreds of times as long, so the size is checked first.
    constexpr std::size_t max_bytes = 64 << 10;
    if (source.size() > max_bytes) {
        fail("The pattern {} has {} bytes; the limit is {}.", printable(source),
             with_commas(source.size()), with_commas(max_bytes));
    }
    const std::string rewritten = with_reference_classes(source);
    int error = 0;
    PCRE2_SIZE offset = 0;
    // \C matches one byte, and the searches rely on never being given half of a character.
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(rewritten.data()), rewritten.size(),
                              PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &error, &offset,
                              nullptr));
    if (!code_) fail("The pattern {} is wrong: {}.", printable(source), pcre2_reason(error));
    // If a sandbox forbids generated code, this fails, and PCRE2 uses its interpreter.
    pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

void Pattern::split(std::string_view text, Cut cut,
                    const std::function<void(std::string_view)>& visit) const {
    std::size_t done = 0;
    find_all(text, [&](std::size_t begin, std::size_t end) {
        if (cut == Cut::after) begin = done;
        if (cut == Cut::around && begin > done) visit(text.substr(done, begin - done));
        visit(text.substr(begin, end - begin));
        done = end;
    });
    if (cut != Cut::matches_only && done < text.size()) visit(text.substr(done));
}

void Pattern::find_all(std::string_view text,
                       const std::function<void(std::size_t, std::size_t)>& visit) const {
    Search search;
    for (std::size_t done = 0; done < text.size();) {
        const auto match = search.find(code_.get(), text, done);
        if (!match) return;
        visit(match->first, match->second);
        done = match->second;
    }
}

std::string Pattern::escape(std::string_view text) {
    std::string escaped;
    for (const char byte : text) {
        const auto code = static_cast<unsigned char>(byte);
        escaped += code < 0x80 ? fmt::format("\\x{:02x}", code) : std::string(1, byte);
    }
    return escaped;
}

bool Pattern::found_in(std::string_view text) const {
    return !text.empty() && Search().find(code_.get(), text, 0).has_value();
}

}  // namespace coild::model
