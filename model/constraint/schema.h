// Reading a JSON Schema: the keywords that are supported, and the refusal of all others.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/constraint/numbers.h"

namespace coild::model::constraints {

/// A set of kinds of JSON value.
using Types = unsigned;

namespace type {
inline constexpr Types null = 1, boolean = 2, integer = 4, fraction = 8, string = 16, array = 32,
                       object = 64, number = integer | fraction, any = 127;
}

struct Counts {
    std::uint32_t min = 0;
    std::uint32_t max = unbounded;

    auto operator<=>(const Counts&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct StringRules {
    Counts length;
    std::vector<std::string> patterns;
    std::string format;

    auto operator<=>(const StringRules&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// The rules of one schema. A default-constructed Schema allows any value, as does a null pointer.
struct Schema {
    struct Value {
        Types type;
        std::string json;
    };

    struct Property {
        std::string name;
        const Schema* schema = nullptr;
        bool is_required = false;
        bool is_tag = false;  ///< A "discriminator" names it, so it is needed even with a default.

        bool is_always_written() const { return is_required || is_tag; }
    };

    /// Throws an error that names `keyword` and its place, followed by `problem`.
    [[noreturn]] void refuse(std::string_view keyword, std::string_view problem) const;

    /// Such as `The schema's "pattern" at #/properties/name`.
    std::string name_of(std::string_view keyword) const;

    bool allows_anything() const {
        return types == type::any && implied_types == 0 && !values && branches.empty();
    }

    const Schema* parent = nullptr;
    std::string place;  ///< The path from the parent. The root has the schema's name here.

    Types types = type::any;
    Types implied_types = 0;  ///< The types to which the keywords that are present apply.
    std::optional<std::vector<Value>> values;

    /// These come from $ref, anyOf or oneOf. A schema with branches has no other rule but `types`.
    std::vector<Schema*> branches;
    bool is_one_of = false;

    NumberBounds bounds;
    StringRules text;

    std::vector<Schema*> first_items;
    const Schema* other_items = nullptr;
    Counts item_count;

    std::optional<std::vector<Property>> properties;
    const Schema* other_values = nullptr;
    const Schema* keys = nullptr;
    Counts member_count;
};

inline constexpr std::size_t max_subschemas = 16'384;

/// The first schema is the root, and has pointers to the others. `name` begins the message of an
/// error, and `room` is what is left of `max_subschemas`.
std::deque<Schema> read_schema(std::string_view text, const std::string& name, std::size_t room);

}  // namespace coild::model::constraints
