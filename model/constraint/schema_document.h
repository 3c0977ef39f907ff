// The text of a JSON Schema: its draft, its references, and the places that errors name.
#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "model/io/json.h"

namespace coild::model::constraints {

/// A set of kinds of JSON value.
using Types = unsigned;

namespace type {
inline constexpr Types null = 1, boolean = 2, integer = 4, fraction = 8, string = 16, array = 32,
                       object = 64, number = integer | fraction, any = 127;
}

Types type_of(const Json& value);

inline constexpr std::uint32_t max_schema_depth = 128;

/// What it costs to walk or compare the first `levels` levels of `value`, in a Grammar's steps.
std::size_t steps_to_read(const Json& value, std::uint32_t levels = max_schema_depth);

class SchemaDocument {
public:
    /// `name` begins the message of an error.
    SchemaDocument(std::string_view text, std::string name);
    SchemaDocument(const SchemaDocument&) = delete;
    SchemaDocument& operator=(const SchemaDocument&) = delete;

    const Json& root() const { return root_; }
    const std::string& name() const { return name_; }

    /// 4, 6, 7, or 2020 for a later one or none.
    int draft() const { return draft_; }

    /// Whether the schema is a "$ref" in a draft that ignores whatever stands beside that.
    bool is_bare_reference(const Json& schema);

    /// A member of an object or a list, in logarithmic time. It is null if there is none.
    const Json* member_of(const Json& json, std::string_view name);

    /// What the "$ref" of `schema` means. It is null if that is not in this document.
    const Json* referent(const Json& schema);

    /// All the types that a property of the root may have, and perhaps more.
    Types types_of_property(std::string_view name);

    /// Such as `The schema's "pattern" at #/properties/name`.
    std::string name_of(const Json& schema, std::string_view keyword) const;

    /// What one error costs in a Grammar's steps. Finding its place searches the whole document.
    std::size_t steps_per_error() const { return steps_per_error_; }

    /// Throws an error that names `keyword` and its place, followed by `problem`.
    [[noreturn]] void refuse(const Json& schema, std::string_view keyword,
                             std::string_view problem) const;

private:
    void index(const Json& json, const std::string& base);
    const Json* resolve(const std::string& address);
    const Json* follow(const Json* json, std::string_view pointer);
    Types types_of(const Json* schema, int& budget);

    std::string name_;
    Json root_;
    std::size_t steps_per_error_;
    int draft_ = 2020;
    std::map<std::string, const Json*> by_address_;
    std::map<const Json*, std::string> addresses_;  ///< The address in each "$ref".
    // A schema may be referred to many times, so these remember what has been worked out.
    std::map<const Json*, const Json*> referents_;
    std::map<const Json*, Types> listed_types_;  ///< For each "type" and "enum".
    std::map<const Json*, std::map<std::string, const Json*, std::less<>>> members_;
};

/// One member of a schema, with ways to read its value that name it if they fail.
struct Keyword {
    const SchemaDocument& document;
    const Json& schema;
    const std::string& name;
    const Json& value;

    [[noreturn]] void refuse(std::string_view problem) const {
        document.refuse(schema, name, problem);
    }
    void expect(bool holds, std::string_view what) const;

    const std::string& text() const;
    const Json::array_t& list() const;
    const Json::object_t& members() const;
    long double number() const;
    std::uint32_t count() const;
    Types types() const;
};

}  // namespace coild::model::constraints
