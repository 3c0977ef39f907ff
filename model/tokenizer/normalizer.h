#pragma once

#include <string>

#include "model/tokenizer/marked_text.h"
#include "model/tokenizer/pattern.h"

namespace coild::model {

/// One change that is made to valid UTF-8 before it is cut into words.
class Normalizer {
public:
    /// Unicode's composed form, NFC.
    static Normalizer compose();

    /// Puts `prefix` before any text that is not empty.
    static Normalizer prepend(std::string prefix);

    static Normalizer replace(std::string_view pattern, std::string replacement);

    /// The replacement of untrusted bytes is untrusted. Throws if the result exceeds `max_bytes`.
    MarkedText apply(const MarkedText& text, std::size_t max_bytes) const;

private:
    enum class Kind { compose, prepend, replace };

    Normalizer(Kind kind, std::string_view pattern, std::string text);

    Kind kind_;
    Pattern pattern_;
    std::string text_;
};

}  // namespace coild::model
