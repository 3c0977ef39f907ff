#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace coild::model {

/// A regular expression over text that is known to be valid UTF-8. Safe to use from several
/// threads.
///
/// \s, \S, \w, and the classes of letters, marks and numbers mean what they mean to Hugging Face
/// `tokenizers`, which is not quite what they mean to PCRE2.
class Pattern {
public:
    explicit Pattern(std::string_view source);

    /// Where to cut: before and after each match, the same with what lies between them dropped, or
    /// only after each.
    enum class Cut { around, matches_only, after };

    /// Cuts `text`, and visits the pieces in order.
    void split(std::string_view text, Cut cut,
               const std::function<void(std::string_view)>& visit) const;

    /// Visits the offsets at which each match begins and ends.
    void find_all(std::string_view text,
                  const std::function<void(std::size_t, std::size_t)>& visit) const;

    bool found_in(std::string_view text) const;

    /// A pattern that matches `text` and nothing else.
    static std::string escape(std::string_view text);

private:
    std::unique_ptr<pcre2_real_code_8, void (*)(pcre2_real_code_8*)> code_;
};

}  // namespace coild::model
