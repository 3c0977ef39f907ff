#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <concepts>
#include <string>
#include <string_view>

namespace coild::daemon {

/// Writes compact JSON straight into a string. A reply goes out for every streamed token, on cores
/// that the kernels want, so no tree is built for it.
class JsonWriter {
public:
    JsonWriter& open(char bracket);
    JsonWriter& close(char bracket);
    JsonWriter& key(std::string_view name);

    /// Text that already is JSON.
    JsonWriter& raw(std::string_view json);
    JsonWriter& null() { return raw("null"); }

    /// `text` must be UTF-8.
    JsonWriter& value(std::string_view text);

    template <std::same_as<bool> T>
    JsonWriter& value(T truth) {
        return raw(truth ? "true" : "false");
    }

    /// A float gets the fewest digits that read back as the same float, or null if not finite.
    template <class T>
    requires(std::is_arithmetic_v<T> && !std::same_as<T, bool>) JsonWriter& value(T number) {
        if constexpr (std::floating_point<T>) {
            if (!std::isfinite(number)) return null();
            // Many readers take "-0" for the integer 0, which loses the sign and the type.
            if (number == 0) return raw(std::signbit(number) ? "-0.0" : "0.0");
        }
        std::array<char, 32> digits;
        const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
        return raw({digits.data(), end});
    }

    template <class T>
    JsonWriter& member(std::string_view name, const T& content) {
        return key(name).value(content);
    }

    std::string take() { return std::move(out_); }

private:
    void separate();

    std::string out_;
    bool after_value_ = false;
};

}  // namespace coild::daemon
