#include "model/constraint/json_grammar.h"

#include <algorithm>

#include "model/constraint/automaton.h"
#include "model/constraint/free_text.h"
#include "model/constraint/intersection.h"
#include "model/constraint/regex.h"
#include "model/constraint/string_formats.h"
#include "model/io/json.h"

namespace coild::model::constraints {
namespace {

// A string and a character inside it each take one more level of the stack.
static_assert(JsonGrammar::max_nesting + 2 <= Automaton::max_depth);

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

bool is_bare_key(std::string_view name) {
    return !name.empty() && name.find_first_of(key_delimiters) == std::string_view::npos;
}

/// The "patternProperties" of a schema, or none.
const Json::object_t& patterns_of(SchemaDocument& document, const Json& rules) {
    static const Json::object_t none;
    const Json* patterns = document.member_of(rules, "patternProperties");
    return patterns != nullptr && patterns->is_object() ? patterns->get_ref<const Json::object_t&>()
                                                        : none;
}

}  // namespace

JsonGrammar::JsonGrammar(Grammar& grammar, SchemaReader& reader, const Allowance& allowance,
                         Dialect dialect)
    : grammar_(grammar),
      reader_(reader),
      allowance_(allowance),
      dialect_(dialect),
      escaped_(grammar, Alphabet::Encoding::json_string),
      plain_(grammar, Alphabet::Encoding::utf8),
      space_(dialect == Dialect::gemma ? Grammar::empty : grammar.optional(grammar.literal(" "))),
      newline_(allowance.indent == 0 || dialect == Dialect::gemma
                   ? Grammar::nothing
                   : grammar.sequence(grammar.literal("\n"),
                                      grammar.repeat(grammar.literal(" "), 0, allowance.indent))),
      gap_(grammar.choice(space_, newline_)) {}

Expression JsonGrammar::document() {
    const Schema root{{&reader_.document().root()}};
    if (dialect_ == Dialect::json)
        return grammar_.sequence(space_, value(root, type::any, max_nesting));
    if (dialect_ == Dialect::gemma) return value(root, type::object, max_nesting);
    Expression all = Grammar::nothing;
    for (const Shape& shape : reader_.shapes_of(root))
        if (!shape.values && (shape.types & type::object) != 0)
            all = grammar_.choice(all, object(shape, argument_syntax()));
    return all;
}

Expression JsonGrammar::value(const Schema& schema, Types types, int levels) {
    grammar_.spend(4);
    const Shapes& shapes = reader_.shapes_of(schema);
    if (&shapes == &reader_.shapes_of({}) || open_.contains(&shapes))
        levels = std::min(levels, allowance_.open_nesting);
    if (const auto known = values_.find({&shapes, types, levels}); known != values_.end())
        return known->second;
    const auto opened = open_.insert(&shapes);
    Expression all = Grammar::nothing;
    for (const Shape& shape : shapes)
        all = grammar_.choice(
            all, shape.values ? listed(shape, types) : typed(shape, types & shape.types, levels));
    open_.erase(opened);
    return values_[{&shapes, types, levels}] = all;
}

Expression JsonGrammar::typed(const Shape& shape, Types types, int levels) {
    Expression all = Grammar::nothing;
    const auto allow = [&](Expression more) { all = grammar_.choice(all, more); };
    for (const Json& word : {Json(), Json(true), Json(false)})
        if ((types & type_of(word)) != 0 && reader_.allows(shape, word)) allow(constant(word));
    if ((types & type::number) == type::integer) allow(integers_within(grammar_, shape.bounds));
    if ((types & type::number) == type::number) allow(numbers_within(grammar_, shape.bounds));
    if ((types & type::string) != 0) allow(string(shape.text));
    if (levels == 0) return all;
    if ((types & type::array) != 0) allow(array(shape, levels - 1));
    if ((types & type::object) != 0)
        allow(grammar_.call(
            grammar_.sequence(grammar_.literal("{"), object(shape, object_syntax(levels - 1)))));
    return all;
}

Expression JsonGrammar::listed(const Shape& shape, Types types) {
    Expression strings = Grammar::nothing;
    Expression others = Grammar::nothing;
    for (const Json* value : shape.values.value()) {
        if ((type_of(*value) & types) == 0 || !reader_.allows(shape, *value)) continue;
        Expression& all = value->is_string() ? strings : others;
        all = grammar_.choice(all, constant(*value));
    }
    return grammar_.choice(grammar_.call(strings), others);
}

Expression JsonGrammar::constant(const Json& value) {
    const Expression json = grammar_.literal(dump_json(value));
    if (dialect_ == Dialect::json || value.is_number()) return json;
    if (dialect_ != Dialect::gemma) {
        const char* python = value.is_null() ? "None" : value == true ? "True" : "False";
        return value.is_null() || value.is_boolean()
                   ? grammar_.choice(json, grammar_.literal(python))
                   : json;
    }
    // In Gemma's dialect, lists and objects that are constants are spelled as JSON.
    if (!value.is_string()) return json;
    const auto& text = value.get_ref<const std::string&>();
    const Expression quote = marker(grammar_, gemma_quote);
    return text.find(gemma_quote) != std::string::npos
               ? Grammar::nothing
               : grammar_.sequence({quote, grammar_.literal(text), quote});
}

Expression JsonGrammar::string(const StringRules& rules) {
    const auto [entry, is_new] = strings_.try_emplace(rules);
    if (!is_new) return entry->second;
    const bool is_gemma = dialect_ == Dialect::gemma;
    const Expression quote = is_gemma ? marker(grammar_, gemma_quote) : grammar_.literal("\"");
    const Expression text = is_gemma ? unquoted(rules, gemma_quote) : characters(escaped_, rules);
    return entry->second = grammar_.call(grammar_.sequence({quote, text, quote}));
}

Expression JsonGrammar::characters(Alphabet& alphabet, const StringRules& rules) {
    const auto [entry, is_new] = texts_.try_emplace({&alphabet, rules});
    if (!is_new) return entry->second;
    Expression texts = alphabet.any_text();
    for (const PatternRule pattern : rules.patterns)
        texts = intersection(alphabet, texts, reader_.texts_allowed_by(alphabet, pattern));

    // The standard lets a format go unchecked. Zod uses some names loosely and always adds a
    // pattern, so where the two contradict each other, the pattern wins.
    Counts length = rules.length;
    for (const std::string_view name : rules.formats) {
        const auto format = string_format(name, length.max);
        if (!format) continue;
        const Expression both =
            intersection(alphabet, texts, texts_matching(alphabet, format->regex, name));
        if (both == Grammar::nothing) continue;
        texts = both;
        length.max = format->max_length;
    }
    Expression excluded = Grammar::nothing;
    for (const std::string_view text : rules.excluded)
        excluded = grammar_.choice(excluded, alphabet.literal(text));
    texts = difference(alphabet, texts, excluded);
    if (length != Counts{})
        texts = intersection(
            alphabet, texts,
            repeat_after(grammar_, alphabet.any(), lowered(length, allowance_.max_length), 0));
    return entry->second = texts;
}

/// A string without escapes, in which the marker that ends it cannot stand.
Expression JsonGrammar::unquoted(const StringRules& rules, std::string_view end) {
    const Expression any = plain_.any_text();
    return difference(plain_, characters(plain_, rules),
                      grammar_.sequence({any, plain_.literal(end), any}));
}

/// A reader takes a tagged value for a string unless it spells another type that the property may
/// have, so no string may look like one of those.
Expression JsonGrammar::tagged_value(std::string_view name, const Schema& schema) {
    const Types types = reader_.document().types_of_property(name);
    Expression all = value(schema, types & ~type::string, max_nesting - 1);
    for (const Shape& shape : reader_.shapes_of(schema)) {
        if ((shape.types & types & type::string) == 0) continue;
        Shape plain{.types = type::string, .text = shape.text};
        for (const auto& [others, look] : {std::pair{type::null, R"(^\s*(null|None)\s*$)"},
                                           {type::boolean, R"(^\s*([Tt]rue|[Ff]alse)\s*$)"},
                                           {type::number, R"(^\s*-?[0-9][-+.0-9eE]*\s*$)"},
                                           {type::array, R"(^\s*[\[(])"},
                                           {type::object, R"(^\s*\{)"}})
            if ((types & others) != 0) plain.text.patterns.insert({look, true});
        if (!shape.values) {
            all = grammar_.choice(all, unquoted(plain.text, parameter_close));
            continue;
        }
        for (const Json* text : *shape.values)
            if (reader_.allows(plain, *text) &&
                text->get_ref<const std::string&>().find(parameter_close) == std::string::npos)
                all = grammar_.choice(all, grammar_.literal(text->get_ref<const std::string&>()));
    }
    return all;
}

/// Each counted item needs its own states for the white space before it, so long lists get no
/// newlines.
Expression JsonGrammar::comma(Counts counts) {
    const std::uint32_t counted = counts.max == unbounded ? counts.min : counts.max;
    return grammar_.sequence(grammar_.literal(","), counted <= max_indented_items ? gap_ : space_);
}

Expression JsonGrammar::array(const Shape& shape, int levels) {
    const auto first_count = static_cast<std::uint32_t>(shape.first_items.size());
    Counts counts = lowered(shape.item_count, std::max(allowance_.max_items, first_count));
    // A tuple is written whole and with nothing more, unless it says otherwise.
    if (counts.min == 0) counts.min = std::min(shape.tuple_size, counts.max);
    if (shape.tuple_size > 0 && shape.other_items.empty())
        counts.max = std::min(counts.max, std::max(counts.min, shape.tuple_size));
    if (counts.min > counts.max) return Grammar::nothing;

    const Expression other =
        counts.max > first_count ? value(shape.other_items, type::any, levels) : Grammar::nothing;
    const Expression close = grammar_.sequence(gap_, grammar_.literal("]"));
    std::uint32_t done = std::max(first_count, 1U);
    Expression rest = grammar_.sequence(
        repeat_after(grammar_, grammar_.sequence(comma(counts), other), counts, done), close);
    while (done-- > 0) {
        const Expression item =
            done < first_count ? value(shape.first_items[done], type::any, levels) : other;
        rest = grammar_.sequence({done == 0 ? gap_ : comma(counts), item, rest});
        if (counts.min <= done && done <= counts.max)
            rest = grammar_.choice(rest, done == 0 ? grammar_.literal("]") : close);
    }
    return grammar_.call(grammar_.sequence(grammar_.literal("["), rest));
}

JsonGrammar::ObjectSyntax JsonGrammar::object_syntax(int levels) {
    const auto after_key = [this, levels](std::string_view /*name*/, const Schema& schema) {
        return grammar_.sequence({grammar_.literal(":"), space_, value(schema, type::any, levels)});
    };
    const Expression brace = grammar_.literal("}");
    if (dialect_ == Dialect::gemma)
        return {Grammar::empty, grammar_.literal(","), brace, brace, false, after_key};
    // The white space before a key, up to the key's opening quote, is a call. That way all keys
    // share its states.
    const Expression quote = grammar_.literal("\"");
    return {grammar_.choice(grammar_.sequence(space_, quote),
                            grammar_.call(grammar_.sequence(newline_, quote))),
            grammar_.call(grammar_.sequence({grammar_.literal(","), gap_, quote})),
            grammar_.sequence(gap_, brace),
            brace,
            true,
            after_key};
}

JsonGrammar::ObjectSyntax JsonGrammar::argument_syntax() {
    if (dialect_ == Dialect::python) {
        return {Grammar::empty,
                grammar_.sequence(grammar_.literal(","), space_),
                Grammar::empty,
                Grammar::empty,
                false,
                [this](std::string_view /*name*/, const Schema& schema) {
                    return grammar_.sequence(grammar_.literal("="),
                                             value(schema, type::any, max_nesting - 1));
                }};
    }
    const Expression open = marker(grammar_, parameter_open);
    return {
        open,
        open,
        Grammar::empty,
        Grammar::empty,
        false,
        [this](std::string_view name, const Schema& schema) {
            const Expression newline = grammar_.literal("\n");
            return grammar_.sequence({grammar_.literal(">"), newline, tagged_value(name, schema),
                                      newline, marker(grammar_, parameter_close), newline});
        }};
}

/// All of an object but its opening brace.
Expression JsonGrammar::object(const Shape& shape, const ObjectSyntax& syntax) {
    const auto is_required = [](const auto& property) { return property.second.is_required; };
    const bool may_be_empty =
        shape.member_count.min == 0 && std::ranges::none_of(shape.properties, is_required);
    const Expression members =
        reader_.is_record(shape) ? named_members(shape, syntax) : free_members(shape, syntax);
    return grammar_.choice(grammar_.sequence(syntax.open, members),
                           may_be_empty ? syntax.empty : Grammar::nothing);
}

Expression JsonGrammar::named_members(const Shape& shape, const ObjectSyntax& syntax) {
    std::vector<std::pair<std::string_view, const Shape::Property*>> properties;
    for (const auto& [name, property] : shape.properties)
        if (property.is_named() && !property.is_forbidden) properties.emplace_back(name, &property);
    if (dialect_ != Dialect::gemma)  // Gemma's template sorts the keys by name.
        std::ranges::stable_sort(properties, {},
                                 [](const auto& entry) { return entry.second->rank; });

    // Members are counted only as far as a limit needs it. members[n] matches from this or a later
    // property to the end, after n others.
    const Counts counts = shape.member_count;
    if (counts.min > properties.size()) return Grammar::nothing;
    const bool has_maximum = counts.max < properties.size();
    const std::uint32_t counted = has_maximum ? counts.max : counts.min;
    std::vector<Expression> members(counted + 1, Grammar::nothing);
    bool may_close = true;
    for (auto entry = properties.rbegin(); entry != properties.rend(); ++entry) {
        const auto& [name, property] = *entry;
        const bool allowed =
            (syntax.quotes_keys || is_bare_key(name)) && reader_.allows(shape.keys, name);
        const std::string key =
            syntax.quotes_keys ? json_string(name).substr(1) : std::string(name);
        const Expression member =
            !allowed
                ? Grammar::nothing
                : grammar_.sequence(grammar_.literal(key),
                                    syntax.after_key(name, reader_.schema_of_key(shape, name)));
        for (std::uint32_t before = 0; before <= counted; ++before) {
            const bool closes = may_close && before + 1 >= counts.min;
            const Expression rest = grammar_.choice(
                grammar_.sequence(syntax.separator, members[std::min(before + 1, counted)]),
                closes ? syntax.close : Grammar::nothing);
            const Expression taken = has_maximum && before == counted
                                         ? Grammar::nothing
                                         : grammar_.sequence(member, rest);
            members[before] =
                property->is_required ? taken : grammar_.choice(taken, members[before]);
            grammar_.spend(1);
        }
        may_close = may_close && !property->is_required;
    }
    return members.front();
}

/// Each key matches just one of the patterns, or none.
Expression JsonGrammar::free_members(const Shape& shape, const ObjectSyntax& syntax) {
    const Counts counts = lowered(shape.member_count, allowance_.max_items);
    if (counts.min > 1) return Grammar::nothing;  // Keys cannot be kept from repeating.
    SchemaDocument& document = reader_.document();
    std::set<std::optional<std::string_view>> choices;
    bool describes_others = false;
    for (const Json* rules : shape.object_rules) {
        for (const auto& pattern : patterns_of(document, *rules)) choices.emplace(pattern.first);
        const Json* others = document.member_of(*rules, "additionalProperties");
        describes_others = describes_others || (others != nullptr && others->is_object());
    }
    if (choices.empty() || describes_others) choices.emplace();

    Expression member = Grammar::nothing;
    for (const std::optional<std::string_view> chosen : choices) {
        Schema schema;
        std::set<PatternRule> patterns;
        for (const Json* rules : shape.object_rules) {
            const Json* own = document.member_of(*rules, "additionalProperties");
            for (const auto& [source, values] : patterns_of(document, *rules)) {
                grammar_.spend(4);
                patterns.insert({source, source != chosen});
                if (source == chosen) own = &values;
            }
            if (own != nullptr) schema.push_back({own});
        }
        const Expression rest = syntax.after_key("", schema);
        if (rest != Grammar::nothing)
            member = grammar_.choice(
                member, grammar_.sequence(free_keys(shape, patterns, syntax.quotes_keys), rest));
    }
    return grammar_.sequence(
        {member, repeat_after(grammar_, grammar_.sequence(syntax.separator, member), counts, 1),
         syntax.close});
}

/// Matches the keys that no property names. If they are `quoted`, it includes the closing quote.
Expression JsonGrammar::free_keys(const Shape& shape, const std::set<PatternRule>& patterns,
                                  bool quoted) {
    Expression all = Grammar::nothing;
    for (const Shape& keys : reader_.shapes_of(shape.keys)) {
        if ((keys.types & type::string) == 0) continue;
        Shape narrowed{.types = type::string, .text = keys.text};
        narrowed.text.patterns.insert(patterns.begin(), patterns.end());
        if (!quoted) narrowed.text.patterns.insert({R"(^[A-Za-z_][\w-]*$)"});
        for (const auto& property : shape.properties) narrowed.text.excluded.insert(property.first);
        if (!keys.values) {
            all = grammar_.choice(all, characters(escaped_, narrowed.text));
            continue;
        }
        for (const Json* key : *keys.values) {
            const std::string text = dump_json(*key);
            if (reader_.allows(narrowed, *key))
                all = grammar_.choice(all, grammar_.literal(text.substr(1, text.size() - 2)));
        }
    }
    return quoted ? grammar_.sequence(all, grammar_.literal("\"")) : all;
}

}  // namespace coild::model::constraints
