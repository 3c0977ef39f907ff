// A field is one named input: a request option, a config key or a command's flag. It is declared
// once, bound to the variable that it sets, and parsing, messages and --help follow from that.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "daemon/schema/json.h"

namespace coild::daemon {

/// How a value is written on the command line.
enum class Notation {
    json,      ///< A number, list or object, as in JSON.
    text,      ///< A string without quotes.
    texts,     ///< A list of strings, given by repeating the flag.
    repeated,  ///< The same, but a variable holds only one, as it may have commas.
    flag,      ///< True when the flag is present.
};

/// The values that a field takes.
template <class T>
struct Type {
    std::string expects;  ///< Completes the sentence "It must be".
    Notation notation;
    std::function<T(const Json&)> read;  ///< Calls reject() on a value that does not fit.
    std::string schema = "{}";           ///< The same values in JSON Schema, as far as it can say.
};

struct Field {
    std::string_view name;
    std::string_view help;
    std::string expects;
    Notation notation;
    std::function<void(const Json&)> assign;
    /// The value that the variable had when it was bound, if that is a whole number.
    std::optional<std::int64_t> initial_value;
    std::string schema;
    bool required = false;
    /// Fields that can replace a required one. Exactly one of it and them must be given.
    std::vector<std::string_view> alternatives;
};

using Fields = std::vector<Field>;

/// `target` must outlive the field.
template <class Target, class T>
Field field(std::string_view name, Target& target, Type<T> type, std::string_view help) {
    Field result{name, help, std::move(type.expects), type.notation};
    result.schema = std::move(type.schema);
    result.assign = [&target, read = std::move(type.read)](const Json& value) {
        target = static_cast<Target>(read(value));
    };
    if constexpr (std::is_same_v<Target, std::chrono::milliseconds>) {
        result.initial_value = target.count();
    } else if constexpr (std::is_integral_v<Target>) {
        if (type.notation == Notation::json)
            result.initial_value = static_cast<std::int64_t>(target);
    }
    return result;
}

/// A field whose value, in JSON, goes to a function and not to a variable.
Field handled(std::string_view name, std::string expects, std::string_view help,
              std::function<void(const Json&)> assign);

/// A field that is an object of other fields. Unknown members are ignored.
Field nested(std::string_view name, Fields members, std::string_view help);

Field required(Field field, std::vector<std::string_view> alternatives = {});
Field renamed(Field field, std::string_view name);

/// A copy of the field called `name`, which must be there.
Field pick(const Fields& fields, std::string_view name);
Fields pick_all(const Fields& fields, std::initializer_list<std::string_view> names);
Fields omit(Fields fields, std::initializer_list<std::string_view> names);
Fields operator+(Fields first, Fields second);

class FieldError : public std::invalid_argument {
public:
    FieldError(const std::string& message, std::string_view name, bool is_unknown)
        : std::invalid_argument(message), field(name), unknown(is_unknown) {}

    std::string field;  ///< Empty for an unknown field, whose name may be of any length.
    bool unknown;
};

/// Refuses a value, or a part of one, from within Type::read.
[[noreturn]] void reject(const Json& value);
[[noreturn]] void reject_as(const std::string& description);

/// Sets one field. `label` is what the user called it, such as a flag. Throws FieldError.
void read_field(const Field& field, const Json& value, std::string_view label);

/// What to do with a member that matches no field.
enum class UnknownFields { refuse, ignore };

/// Sets fields, in their order, from the members of `object`; null counts as absent. Throws
/// FieldError.
void read_fields(const Fields& fields, const Json& object,
                 UnknownFields unknown = UnknownFields::refuse);

/// Converts the words of a flag or of an environment variable to the field's JSON value. The last
/// word wins unless the field takes a list of strings.
Json value_of(const Field& field, const std::vector<std::string>& words);

}  // namespace coild::daemon
