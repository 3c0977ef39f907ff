#include "model/constraint/json_grammar.h"

#include <algorithm>

#include "model/constraint/automaton.h"
#include "model/constraint/intersection.h"
#include "model/constraint/one_of.h"
#include "model/constraint/regex.h"
#include "model/constraint/string_formats.h"
#include "model/io/error.h"
#include "model/io/json.h"

namespace coild::model::constraints {
namespace {

// A string and a character inside it each take one more level of the stack.
static_assert(JsonGrammar::max_nesting + 2 <= Automaton::max_depth);

constexpr std::size_t max_open_schemas = 128;
constexpr std::uint32_t max_indented_items = 8;

Counts lowered(Counts counts, std::uint32_t most) {
    if (counts.max != unbounded) counts.max = std::min(counts.max, std::max(counts.min, most));
    return counts;
}

/// Repeats `body` as often as `counts` still allows after `done` repeats.
Expression repeat_after(Grammar& grammar, Expression body, Counts counts, std::uint32_t done) {
    if (done > counts.max) return Grammar::nothing;
    return grammar.repeat(body, std::max(counts.min, done) - done,
                          counts.max == unbounded ? unbounded : counts.max - done);
}

}  // namespace

JsonGrammar::JsonGrammar(Grammar& grammar, const Allowance& allowance)
    : grammar_(grammar),
      alphabet_(grammar, Alphabet::Encoding::json_string),
      allowance_(allowance),
      space_(grammar.optional(grammar.literal(" "))),
      newline_(allowance.indent == 0
                   ? Grammar::nothing
                   : grammar.sequence(grammar.literal("\n"),
                                      grammar.repeat(grammar.literal(" "), 0, allowance.indent))),
      gap_(grammar.choice(space_, newline_)) {}

Expression JsonGrammar::document(const Schema& schema) {
    return grammar_.sequence(space_, value(&schema, type::any, max_nesting));
}

Expression JsonGrammar::value(const Schema* schema, Types types, int levels) {
    grammar_.spend(4);
    if (schema == nullptr || schema->allows_anything()) schema = &anything_;
    types &= schema->types;
    if (schema == &anything_ || open_.contains(schema))
        levels = std::min(levels, allowance_.open_nesting);
    const auto [entry, is_new] = values_.try_emplace({schema, types, levels});
    if (entry->second) return *entry->second;
    if (!is_new)
        schema->refuse("",
                       "refers to itself with no array or object in between. Remove that \"$ref\"");
    if (open_.size() == max_open_schemas)
        throw TooLarge(max_open_schemas, "schemas inside one another");
    if (schema->is_one_of && checked_.insert(schema).second) check_one_of(grammar_, *schema);

    const auto opened = open_.insert(schema);
    Expression all = Grammar::nothing;
    for (const Schema* branch : schema->branches)
        all = grammar_.choice(all, value(branch, types, levels));
    if (schema->values) {
        all = listed(*schema, types, levels);
    } else if (schema->branches.empty()) {
        // Strictly, a schema with "properties" and no "type" allows any value that is not an
        // object. Its author means an object, so only that is written.
        const Types meant = schema->types == type::any ? types & schema->implied_types : 0;
        all = typed(*schema, meant != 0 ? meant : types, levels);
    }
    open_.erase(opened);
    entry->second = all;
    return all;
}

Expression JsonGrammar::typed(const Schema& schema, Types types, int levels) {
    Expression all = Grammar::nothing;
    const auto allow = [&](Expression more) { all = grammar_.choice(all, more); };
    if ((types & type::null) != 0) allow(grammar_.literal("null"));
    if ((types & type::boolean) != 0)
        allow(grammar_.choice(grammar_.literal("true"), grammar_.literal("false")));
    if ((types & type::number) == type::integer) allow(integers_within(grammar_, schema.bounds));
    if ((types & type::number) == type::number) allow(numbers_within(grammar_, schema.bounds));
    if ((types & type::string) != 0) allow(string(schema));
    if (levels == 0) return all;
    if ((types & type::array) != 0) allow(array(schema, levels - 1));
    if ((types & type::object) != 0) {
        const bool is_record =
            schema.properties && (!schema.properties->empty() || schema.other_values == nullptr);
        allow(is_record ? record(schema, levels - 1) : dictionary(schema, levels - 1));
    }
    return all;
}

Expression JsonGrammar::listed(const Schema& schema, Types types, int levels) {
    const Expression shape = typed(schema, types & schema.implied_types, levels);
    Expression strings = Grammar::nothing;
    Expression others = Grammar::nothing;
    for (const auto& [kind, json] : *schema.values) {
        grammar_.spend(1);
        if ((kind & types) == 0) continue;
        if ((kind & schema.implied_types) != 0 && !grammar_.matches(shape, json)) continue;
        Expression& all = kind == type::string ? strings : others;
        all = grammar_.choice(all, grammar_.literal(json));
    }
    return grammar_.choice(grammar_.call(strings), others);
}

Expression JsonGrammar::string(const Schema& schema) {
    const auto [entry, is_new] = strings_.try_emplace(schema.text);
    const Expression quote = grammar_.literal("\"");
    if (is_new)
        entry->second = grammar_.call(grammar_.sequence({quote, characters(schema), quote}));
    return entry->second;
}

Expression JsonGrammar::characters(const Schema& schema) {
    const StringRules& rules = schema.text;
    Expression texts = alphabet_.any_text();
    for (const std::string& pattern : rules.patterns)
        texts = intersection(alphabet_, texts,
                             texts_containing(alphabet_, pattern, schema.name_of("pattern")));

    // Zod emits format names of its own, and uses some standard names loosely. It always adds a
    // pattern, so where the format is unknown or contradicts the pattern, the pattern wins.
    Counts length = rules.length;
    if (const auto format = string_format(rules.format, length.max)) {
        const Expression both =
            intersection(alphabet_, texts, texts_matching(alphabet_, format->regex, rules.format));
        if (both != Grammar::nothing) {
            texts = both;
            length.max = format->max_length;
        }
    } else if (!rules.format.empty() && rules.patterns.empty()) {
        schema.refuse(
            "format",
            fmt::format("is \"{}\", which is not supported. Remove it, or add a \"pattern\"",
                        printable(rules.format)));
    }
    if (length == Counts{}) return texts;
    return intersection(
        alphabet_, texts,
        repeat_after(grammar_, alphabet_.any(), lowered(length, allowance_.max_length), 0));
}

/// Each counted item needs its own states for the white space before it, so long lists get no
/// newlines.
Expression JsonGrammar::comma(Counts counts) {
    const std::uint32_t counted = counts.max == unbounded ? counts.min : counts.max;
    return grammar_.sequence(grammar_.literal(","), counted <= max_indented_items ? gap_ : space_);
}

Expression JsonGrammar::array(const Schema& schema, int levels) {
    const auto first_count = static_cast<std::uint32_t>(schema.first_items.size());
    Counts counts = lowered(schema.item_count, std::max(allowance_.max_items, first_count));
    // A tuple is written whole and with nothing more, unless it says otherwise.
    if (counts.min == 0) counts.min = std::min(first_count, counts.max);
    if (first_count > 0 && schema.other_items == nullptr)
        counts.max = std::min(counts.max, std::max(counts.min, first_count));
    if (counts.min > counts.max) return Grammar::nothing;

    const Expression other =
        counts.max > first_count ? value(schema.other_items, type::any, levels) : Grammar::nothing;
    const Expression close = grammar_.sequence(gap_, grammar_.literal("]"));
    std::uint32_t done = std::max(first_count, 1U);
    Expression rest = grammar_.sequence(
        repeat_after(grammar_, grammar_.sequence(comma(counts), other), counts, done), close);
    while (done-- > 0) {
        const Expression item =
            done < first_count ? value(schema.first_items[done], type::any, levels) : other;
        rest = grammar_.sequence({done == 0 ? gap_ : comma(counts), item, rest});
        if (counts.min <= done && done <= counts.max)
            rest = grammar_.choice(rest, done == 0 ? grammar_.literal("]") : close);
    }
    return grammar_.call(grammar_.sequence(grammar_.literal("["), rest));
}

Expression JsonGrammar::after_key(const Schema* schema, int levels) {
    return grammar_.sequence({grammar_.literal(":"), space_, value(schema, type::any, levels)});
}

Expression JsonGrammar::record(const Schema& schema, int levels) {
    const auto& properties = *schema.properties;
    const auto required = std::ranges::count(properties, true, &Schema::Property::is_required);
    if (required < schema.member_count.min)
        schema.refuse("minProperties", "is above the number of required properties. Require more");
    if (properties.size() > schema.member_count.max)
        schema.refuse("maxProperties", "is below the number of named properties. Name fewer");

    // The white space before a key, up to the key's opening quote, is a call. That way all keys
    // share its states.
    const Expression quote = grammar_.literal("\"");
    const Expression open = grammar_.choice(grammar_.sequence(space_, quote),
                                            grammar_.call(grammar_.sequence(newline_, quote)));
    const Expression separator =
        grammar_.call(grammar_.sequence({grammar_.literal(","), gap_, quote}));
    const Expression close = grammar_.sequence(gap_, grammar_.literal("}"));

    Expression members = Grammar::nothing;  // It matches from this or a later property to the end.
    bool may_close = true;
    for (auto property = properties.rbegin(); property != properties.rend(); ++property) {
        const std::string key = json_string(property->name);
        const bool allowed =
            schema.keys == nullptr || grammar_.matches(value(schema.keys, type::string, 0), key);
        const Expression rest = grammar_.choice(grammar_.sequence(separator, members),
                                                may_close ? close : Grammar::nothing);
        const Expression member =
            grammar_.sequence({allowed ? grammar_.literal(key.substr(1)) : Grammar::nothing,
                               after_key(property->schema, levels), rest});
        members = property->is_always_written() ? member : grammar_.choice(member, members);
        may_close = may_close && !property->is_always_written();
    }
    const Expression inside = grammar_.choice(grammar_.sequence(open, members),
                                              may_close ? grammar_.literal("}") : Grammar::nothing);
    return grammar_.call(grammar_.sequence(grammar_.literal("{"), inside));
}

Expression JsonGrammar::dictionary(const Schema& schema, int levels) {
    const Counts counts = lowered(schema.member_count, allowance_.max_items);
    if (counts.min > 1)
        schema.refuse("minProperties",
                      "is above 1, but keys cannot be kept from repeating. Lower it");
    const Expression member = grammar_.sequence(value(schema.keys, type::string, 0),
                                                after_key(schema.other_values, levels));
    const Expression members = grammar_.sequence(
        {gap_, member, repeat_after(grammar_, grammar_.sequence(comma(counts), member), counts, 1),
         gap_});
    return grammar_.call(grammar_.sequence({grammar_.literal("{"),
                                            counts.min == 0 ? grammar_.optional(members) : members,
                                            grammar_.literal("}")}));
}

}  // namespace coild::model::constraints
