#pragma once

#include <functional>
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

    /// Unicode's decomposed form, NFD, but with the marks in the order in which they came.
    static Normalizer decompose();

    static Normalizer lower_case();

    /// Puts what `change` makes of each match in its place.
    using Change = std::function<std::string(std::string_view)>;
    static Normalizer rewrite(std::string_view pattern, Change change);

    /// The replacement of untrusted bytes is untrusted. Throws if the result exceeds `max_bytes`.
    MarkedText apply(const MarkedText& text, std::size_t max_bytes) const;

private:
    Normalizer(std::string_view pattern, Change change, std::string prefix);

    Pattern pattern_;
    Change change_;  ///< If it is null, `prefix_` is all that is added.
    std::string prefix_;
};

}  // namespace coild::model
