// A field is one named input: a request option, a config key or a command's flag. It is declared
// once, bound to the variable that it sets, and parsing, messages and --help follow from that.
#pragma once

#include <chrono>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace coild::daemon {

/// Members keep their order, which shapes a constrained output and a prompt's tools. Finding one by
/// name is a linear search, so nothing may do that for each member of a client's object.
using Json = nlohmann::ordered_json;

/// How a value is written on the command line.
enum class Notation {
    json,   ///< A number, list or object, as in JSON.
    text,   ///< A string without quotes.
    texts,  ///< A list of strings, given by repeating the flag.
    flag,   ///< True when the flag is present.
};

/// The values that a field takes.
template <class T>
struct Type {
    std::string expects;  ///< Completes "It must be".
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
    std::string number;  ///< The variable's value when it was bound, if that is a whole number.
    std::string schema;
    bool required = false;
    std::string_view alternative;  ///< A field that stands in for this one, and excludes it.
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
        result.number = std::to_string(target.count());
    } else if constexpr (std::is_integral_v<Target>) {
        if (type.notation == Notation::json) result.number = std::to_string(target);
    }
    return result;
}

Field required(Field field, std::string_view alternative = "");
Fields omit(Fields fields, std::initializer_list<std::string_view> names);
Fields operator+(Fields first, const Fields& second);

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

/// What becomes of a member that is no field.
enum class Strangers { refuse, ignore };

/// Sets fields, in their order, from the members of `object`; null counts as absent. Throws
/// FieldError.
void read_fields(const Fields& fields, const Json& object, Strangers strangers = Strangers::refuse);

/// Null if it is missing, or if `value` is no object.
const Json& member_of(const Json& value, std::string_view name);

/// The value that a flag's or a variable's words stand for. The last word wins unless the field
/// takes a list of strings.
Json value_of(const Field& field, const std::vector<std::string>& words);

}  // namespace coild::daemon
