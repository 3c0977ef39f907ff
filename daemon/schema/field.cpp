#include "daemon/schema/field.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/schema/wording.h"
#include "model/io/json.h"

namespace coild::daemon {
namespace {

/// This is also the upper bound of max_json_depth.
constexpr std::uint32_t max_flag_depth = 128;

/// Carries the description of a refused value up to where the field's name is known.
struct Mismatch : std::runtime_error {
    using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_unknown_field(const Fields& fields, const std::string& name) {
    std::vector<std::string_view> names;
    names.reserve(fields.size());
    for (const Field& known : fields) names.push_back(known.name);
    throw FieldError(fmt::format("Unknown field {}.{}", quote(name), suggest(name, names)), "",
                     true);
}

void check_given(const Field& known, const Json& object) {
    const auto has = [&](std::string_view name) { return !member_of(object, name).is_null(); };
    std::string_view given = has(known.name) ? known.name : "";
    for (const std::string_view other : known.alternatives) {
        if (!has(other)) continue;
        if (!given.empty()) throw FieldError(not_both(given, other), given, false);
        given = other;
    }
    if (!given.empty()) return;
    throw FieldError(fmt::format("\"{}\" is missing; give {}.", known.name, known.expects),
                     known.name, false);
}

}  // namespace

Field handled(std::string_view name, std::string expects, std::string_view help,
              std::function<void(const Json&)> assign) {
    return {.name = name,
            .help = help,
            .expects = std::move(expects),
            .notation = Notation::json,
            .assign = std::move(assign),
            .schema = "{}"};
}

Field nested(std::string_view name, Fields members, std::string_view help) {
    Field result =
        handled(name, "an object", help, [members = std::move(members)](const Json& value) {
            if (!value.is_object()) reject(value);
            read_fields(members, value, UnknownFields::ignore);
        });
    result.schema = R"({"type":"object"})";
    return result;
}

Field required(Field field, std::vector<std::string_view> alternatives) {
    field.required = true;
    field.alternatives = std::move(alternatives);
    return field;
}

Field renamed(Field field, std::string_view name) {
    field.name = name;
    return field;
}

Field pick(const Fields& fields, std::string_view name) {
    const auto found = std::ranges::find(fields, name, &Field::name);
    if (found == fields.end()) throw std::logic_error(fmt::format("There is no field {}.", name));
    return *found;
}

Fields pick_all(const Fields& fields, std::initializer_list<std::string_view> names) {
    Fields picked;
    for (const std::string_view name : names) picked.push_back(pick(fields, name));
    return picked;
}

Fields omit(Fields fields, std::initializer_list<std::string_view> names) {
    std::erase_if(fields,
                  [&](const Field& known) { return std::ranges::count(names, known.name) > 0; });
    return fields;
}

Fields operator+(Fields first, Fields second) {
    first.insert(first.end(), std::make_move_iterator(second.begin()),
                 std::make_move_iterator(second.end()));
    return first;
}

void reject(const Json& value) {
    reject_as(describe(value));
}

void reject_as(const std::string& description) {
    throw Mismatch(description);
}

void read_field(const Field& field, const Json& value, std::string_view label) {
    try {
        field.assign(value);
    } catch (const Mismatch& found) {
        throw FieldError(
            fmt::format("{} must be {}; found {}.", label, field.expects, found.what()), field.name,
            false);
    }
}

void read_fields(const Fields& fields, const Json& object, UnknownFields unknown) {
    for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
        if (unknown == UnknownFields::refuse && std::ranges::count(fields, name, &Field::name) == 0)
            throw_unknown_field(fields, name);
    }
    for (const Field& known : fields) {
        const Json& value = member_of(object, known.name);
        if (!value.is_null()) read_field(known, value, fmt::format("\"{}\"", known.name));
    }
    for (const Field& known : fields) {
        if (known.required) check_given(known, object);
    }
}

Json value_of(const Field& field, const std::vector<std::string>& words) {
    if (field.notation == Notation::texts || field.notation == Notation::repeated) return words;
    if (field.notation == Notation::text) return words.back();
    std::string word = words.back();
    if (word.starts_with('.')) word.insert(0, "0");
    // A word that is not JSON stays a string. The field takes it ("2G") or quotes it in an error.
    try {
        return model::parse_json(word, "A flag", {.max_depth = max_flag_depth});
    } catch (const model::JsonError&) {
        return words.back();
    }
}

}  // namespace coild::daemon
