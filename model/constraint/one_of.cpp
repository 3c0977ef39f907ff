#include "model/constraint/one_of.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

namespace coild::model::constraints {
namespace {

constexpr int max_proof_depth = 8;

Types types_allowed(const Schema& schema) {
    if (!schema.values) return schema.types;
    Types types = 0;
    for (const Schema::Value& value : *schema.values) types |= value.type;
    return types & schema.types;
}

bool may_be_equal(const Schema::Value& one, const Schema::Value& other) {
    if (one.type != other.type) return false;
    if ((one.type & type::number) != 0)  // 1 and 1.0 are equal.
        return std::strtod(one.json.c_str(), nullptr) == std::strtod(other.json.c_str(), nullptr);
    return one.type == type::array || one.type == type::object || one.json == other.json;
}

/// Whether every value of `types` that is written for `written` is invalid under `other`.
bool excludes(Grammar& grammar, const Schema* written, const Schema* other, Types types,
              int depth) {
    if (written == nullptr || other == nullptr || depth > max_proof_depth) return false;
    const auto size = [](const auto& list) { return list ? list->size() : 0; };
    grammar.spend(4 * (1 + size(written->values)) * (1 + size(other->values)) +
                  size(written->properties) * size(other->properties) / 4);
    const Types shared = types & types_allowed(*written) & types_allowed(*other);
    if (shared == 0) return true;
    if (!written->branches.empty())
        return std::ranges::all_of(written->branches, [&](const Schema* branch) {
            return excludes(grammar, branch, other, shared, depth + 1);
        });
    if (!other->branches.empty())
        return std::ranges::all_of(other->branches, [&](const Schema* branch) {
            return excludes(grammar, written, branch, shared, depth + 1);
        });
    if (written->values)
        return other->values && std::ranges::none_of(*written->values, [&](const auto& value) {
                   return std::ranges::any_of(*other->values, [&](const auto& rival) {
                       return may_be_equal(value, rival);
                   });
               });

    // For a schema with named properties, no other properties are ever written.
    if (shared != type::object || size(written->properties) == 0 || !other->properties)
        return false;
    return std::ranges::any_of(*other->properties, [&](const Schema::Property& theirs) {
        const auto ours =
            std::ranges::find(*written->properties, theirs.name, &Schema::Property::name);
        if (ours == written->properties->end()) return theirs.is_required;
        return (ours->is_always_written() || theirs.is_required) &&
               excludes(grammar, ours->schema, theirs.schema, type::any, depth + 1);
    });
}

}  // namespace

void check_one_of(Grammar& grammar, const Schema& schema) {
    for (std::size_t one = 0; one < schema.branches.size(); ++one)
        for (std::size_t other = 0; other < schema.branches.size(); ++other)
            if (one != other &&
                !excludes(grammar, schema.branches[one], schema.branches[other], schema.types, 0))
                schema.refuse(
                    "oneOf",
                    fmt::format("has branches {} and {}, which may both match a value. Use "
                                "\"anyOf\", or give each a required \"const\" property",
                                std::min(one, other), std::max(one, other)));
}

}  // namespace coild::model::constraints
