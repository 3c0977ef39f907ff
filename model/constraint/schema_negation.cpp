// The part of the schema reader that implements "not", "oneOf" and "else". It narrows a shape until
// all of its values are invalid under a negated schema. It only ever adds rules to the shape, so
// what it has ruled out stays ruled out whatever is added later.
#include <algorithm>
#include <span>

#include "model/constraint/schema.h"

namespace coild::model::constraints {

/// Looks through the negated schema's keywords for ways to violate one. A way is *free* if it costs
/// the shape none of the values that would have been written, as when the two differ in a constant.
class SchemaReader::NegationSearch {
public:
    NegationSearch(SchemaReader& reader, const Shape& shape, bool only_free)
        : reader_(reader),
          document_(reader.document_),
          shape_(shape),
          kinds_(shape.kinds()),
          only_free_(only_free) {}

    Shapes run(const Json& negated, const Path* outer) {
        reader_.grammar_.spend(4 + (shape_.values ? shape_.values->size() : 0));
        if (negated == false) return {reader_.copy_of(shape_)};
        if (!negated.is_object()) return {};
        const Path path = reader_.enter(negated, outer);
        const bool is_bare = document_.is_bare_reference(negated);
        try {
            if (!is_bare) break_properties(negated);
            for (const auto& [name, value] : negated.get_ref<const Json::object_t&>()) {
                if (has_enough()) break;
                reader_.grammar_.spend(1);
                if (is_bare && name != "$ref") continue;
                const Keyword keyword{document_, negated, name, value};
                break_logic(keyword, path);
                break_rule(keyword);
            }
        } catch (const TooLarge&) {
            throw;
        } catch (const std::runtime_error&) {
            if (!reader_.lenient_) throw;
            reader_.grammar_.spend(document_.steps_per_error());
        }
        return std::move(found_);
    }

private:
    static constexpr std::size_t max_ways = 8;
    static constexpr std::uint32_t longest_forced = 64;  // In characters or items.

    bool has_enough() const { return found_.size() >= (only_free_ ? 1 : max_ways); }

    /// `narrow` makes those of the shape's values that have one of `types` invalid.
    template <typename Narrow>
    void offer(Types types, bool is_free, const Narrow& narrow) {
        is_free = is_free && (kinds_ & ~types) == 0;
        if ((kinds_ & types) == 0 || has_enough() || (only_free_ && !is_free)) return;
        Shape narrowed = reader_.copy_of(shape_);
        narrowed.types &= types;
        narrow(narrowed);
        if (narrowed.kinds() != 0) found_.push_back(std::move(narrowed));
    }

    void take(Shapes shapes) {
        for (Shape& shape : shapes)
            if (!has_enough() && shape.kinds() != 0) found_.push_back(std::move(shape));
    }

    Shapes ways(const Shape& shape, const Json& negated, const Path& path) {
        return only_free_ ? NegationSearch(reader_, shape, true).run(negated, &path)
                          : reader_.without(shape, negated, &path);
    }

    /// Whether no value that would be written for `schema` is valid under `negated`.
    bool differs(Schema schema, const Json& negated) {
        std::erase_if(schema, [](Term term) { return term.negated; });
        const Shapes* shapes = reader_.find_shapes(schema);
        if (shapes == nullptr || reader_.nesting_ >= max_nested_readings) return false;
        ++reader_.nesting_;
        const bool all = std::ranges::all_of(*shapes, [&](const Shape& shape) {
            return !NegationSearch(reader_, shape, true).run(negated, nullptr).empty();
        });
        --reader_.nesting_;
        return all;
    }

    bool may_have_values(const Schema& schema) {
        const Shapes* shapes = reader_.find_shapes(schema);
        return shapes == nullptr || !shapes->empty();
    }

    void break_logic(const Keyword& keyword, const Path& path) {
        const std::string& name = keyword.name;
        if (name == "$ref") {
            const Json* target = document_.referent(keyword.schema);
            if (target != nullptr) take(ways(shape_, *target, path));
        } else if (name == "allOf") {
            for (const Json& part : keyword.list())
                if (!has_enough()) take(ways(shape_, part, path));
        } else if (name == "anyOf" || name == "oneOf") {
            Shapes shapes{reader_.copy_of(shape_)};
            for (const Json& branch : keyword.list()) {
                if (shapes.empty()) break;
                for (const Shape& shape : std::exchange(shapes, {}))
                    if (shapes.size() < max_ways)
                        std::ranges::move(ways(shape, branch, path), std::back_inserter(shapes));
            }
            take(std::move(shapes));
        } else if (name == "not" && !only_free_) {
            Shapes shapes{reader_.copy_of(shape_)};
            reader_.apply(shapes, keyword.value, &path);
            take(std::move(shapes));
        }
    }

    void break_rule(const Keyword& keyword) {
        const std::string& name = keyword.name;
        if (name == "type") {
            offer(~keyword.types(), true, [](Shape&) {});
        } else if (name == "enum") {
            break_values(keyword.list());
        } else if (name == "const" && document_.draft() >= 6) {
            break_values({&keyword.value, 1});
        } else if (name == "minimum" || name == "maximum" ||
                   (name.starts_with("exclusiveM") && keyword.value.is_number() &&
                    document_.draft() >= 6)) {
            break_bound(keyword);
        } else if (name == "pattern") {
            const PatternRule rule{keyword.text(), true};
            reader_.pattern_places_.try_emplace(rule.source, &keyword.schema, name);
            const auto lacks_match = [&](const Json* value) {
                return value->is_string() &&
                       reader_.matches(rule, value->get_ref<const std::string&>());
            };
            offer(type::string, shape_.values && std::ranges::all_of(*shape_.values, lacks_match),
                  [&](Shape& shape) { shape.text.patterns.insert(rule); });
        } else if (name == "minLength" || name == "maxLength") {
            break_count(keyword, type::string, shape_.text.length,
                        [](Shape& shape) { return &shape.text.length; });
        } else if (name == "minItems" || name == "maxItems") {
            break_count(keyword, type::array, shape_.item_count,
                        [](Shape& shape) { return &shape.item_count; });
        } else if (name == "minProperties" || name == "maxProperties") {
            break_count(keyword, type::object, shape_.member_count,
                        [](Shape& shape) { return &shape.member_count; });
        } else if (name == "items" &&
                   document_.member_of(keyword.schema, "prefixItems") == nullptr) {
            if (keyword.value.is_array())
                break_tuple(keyword.list());
            else
                break_item(0, keyword.value);
        } else if (name == "prefixItems" && document_.draft() > 7) {
            break_tuple(keyword.list());
        } else if (name == "required" && !keyword.value.is_boolean()) {
            for (const Json& key : keyword.list())
                break_requirement(Keyword{document_, keyword.schema, name, key}.text());
        }
    }

    void break_values(std::span<const Json> theirs) {
        reader_.grammar_.spend(theirs.size() *
                               (1 + (shape_.values ? shape_.values->size() / 4 : 0)));
        if (shape_.values) {
            // Lists and objects may be equal without being spelled alike.
            const auto is_theirs = [&](const Json* ours) {
                return std::ranges::any_of(theirs, [&](const Json& value) {
                    return ours->is_structured() ? ours->type() == value.type() : *ours == value;
                });
            };
            std::vector<const Json*> kept = *shape_.values;
            const bool is_free = std::erase_if(kept, is_theirs) == 0;
            return offer(type::any, is_free, [&](Shape& shape) { shape.values = kept; });
        }
        Types shared = 0;
        for (const Json& value : theirs)
            shared |= value.is_number() ? type::number : type_of(value);
        offer(type::any, (shared & kinds_) == 0, [&](Shape& shape) {
            shape.types &= ~(shared & (type::null | type::number | type::array | type::object));
            for (const Json& value : theirs) {
                if (value.is_string())
                    shape.text.excluded.insert(value.get_ref<const std::string&>());
                if (value.is_boolean())
                    (value == true ? shape.allows_true : shape.allows_false) = false;
            }
        });
        if ((shared & type::number) == 0) return;
        for (const bool above : {true, false}) {
            offer(type::number, false, [&](Shape& shape) {
                for (const Json& value : theirs)
                    if (value.is_number())
                        shape.bounds.narrow(above, true, value.get<long double>());
            });
        }
    }

    void break_bound(const Keyword& keyword) {
        const bool above = keyword.name.ends_with("aximum"),
                   exclusive = !keyword.name.starts_with("exclusive");
        const long double limit = keyword.number();
        const NumberBounds& ours = shape_.bounds;
        const bool is_free = above ? std::max(ours.minimum, ours.exclusive_minimum) > limit
                                   : std::min(ours.maximum, ours.exclusive_maximum) < limit;
        offer(type::number, is_free,
              [&](Shape& shape) { shape.bounds.narrow(above, exclusive, limit); });
    }

    void break_count(const Keyword& keyword, Types types, Counts ours,
                     Counts* (*counts_of)(Shape&)) {
        const bool is_minimum = keyword.name.starts_with("min");
        const std::uint32_t limit = keyword.count();
        if (is_minimum ? limit == 0 : limit > std::max(longest_forced, ours.min)) return;
        Counts left = ours;
        left.narrow(is_minimum ? Counts{0, limit - 1} : Counts{limit + 1});
        if (left.min <= left.max)
            offer(types, left == ours, [&](Shape& shape) { *counts_of(shape) = left; });
    }

    void break_tuple(const Json::array_t& items) {
        for (std::size_t at = 0; at < items.size() && at < longest_forced; ++at)
            break_item(at, items[at]);
    }

    void break_item(std::size_t at, const Json& negated) {
        if ((kinds_ & type::array) == 0 || at >= std::min(shape_.item_count.max, longest_forced) ||
            has_enough())
            return;
        const Schema& ours =
            at < shape_.first_items.size() ? shape_.first_items[at] : shape_.other_items;
        const bool is_free =
            at < std::max(shape_.item_count.min, shape_.tuple_size) && differs(ours, negated);
        if (!is_free && (only_free_ || !may_have_values(ours & Schema{{&negated, true}}))) return;
        offer(type::array, is_free, [&](Shape& shape) {
            shape.spell_out_items(at + 1);
            shape.first_items[at].push_back({&negated, true});
            shape.item_count.narrow({static_cast<std::uint32_t>(at + 1)});
        });
    }

    void break_requirement(std::string_view name) {
        reader_.grammar_.spend(1);
        const auto ours = shape_.properties.find(name);
        const bool is_known = ours != shape_.properties.end();
        if (is_known && ours->second.is_required) return;
        const bool is_free =
            is_known && ours->second.is_forbidden
                ? true
                : (!is_known || !ours->second.is_named()) && reader_.is_record(shape_);
        offer(type::object, is_free, [&](Shape& shape) { shape.forbid(name); });
    }

    void break_properties(const Json& negated) {
        if ((kinds_ & type::object) == 0) return;
        const Json* properties = document_.member_of(negated, "properties");
        const Json* required = document_.member_of(negated, "required");
        for (const auto& entry : shape_.properties) {
            const std::string_view name = entry.first;
            if (has_enough()) return;
            if (!entry.second.is_named() || entry.second.is_forbidden) continue;
            reader_.grammar_.spend(1 + (required == nullptr ? 0 : required->size() / 4));
            const bool is_needed =
                required != nullptr && required->is_array() &&
                std::ranges::any_of(*required, [&](const Json& key) {
                    return key.is_string() && key.get_ref<const std::string&>() == name;
                });
            const bool is_sure = entry.second.is_required || is_needed;
            if (only_free_ && !is_sure) continue;
            // With patterns, it may be unsure which of the negated schema's subschemas apply to the
            // name.
            const Json* theirs =
                properties == nullptr ? nullptr : document_.member_of(*properties, name);
            if (theirs == nullptr && document_.member_of(negated, "patternProperties") == nullptr)
                theirs = document_.member_of(negated, "additionalProperties");
            if (theirs == nullptr) continue;
            const Schema ours = reader_.schema_of_key(shape_, name);
            const bool is_free = is_sure && differs(ours, *theirs);
            if (!is_free && (only_free_ || !may_have_values(ours & Schema{{theirs, true}})))
                continue;
            offer(type::object, is_free, [&](Shape& shape) {
                shape.properties[name].schema.push_back({theirs, true});
                if (!is_needed) shape.require(name);
            });
        }
    }

    SchemaReader& reader_;
    SchemaDocument& document_;
    const Shape& shape_;
    Types kinds_;
    bool only_free_;
    Shapes found_;
};

Shapes SchemaReader::without(const Shape& shape, const Json& negated, const Path* outer) {
    Shapes kept = NegationSearch(*this, shape, true).run(negated, outer);
    return kept.empty() ? NegationSearch(*this, shape, false).run(negated, outer) : kept;
}

}  // namespace coild::model::constraints
