#include "model/constraint/constraint.h"

#include <exception>

#include "model/constraint/determinise.h"
#include "model/constraint/json_grammar.h"
#include "model/constraint/regex.h"
#include "model/constraint/table.h"
#include "model/io/error.h"
#include "model/io/utf8.h"

namespace coild::model {
namespace constraints {
namespace {

constexpr std::size_t max_constraint_bytes = 1 << 20;

/// The first that fits is used.
constexpr Allowance allowances[] = {
    {.open_nesting = JsonGrammar::max_nesting, .max_length = 2048, .max_items = 128, .indent = 16},
    {.open_nesting = 6, .max_length = 512, .max_items = 32, .indent = 8},
    {.open_nesting = 3, .max_length = 128, .max_items = 8, .indent = 0},
};

using Schemas = std::map<std::string_view, std::deque<Schema>>;

void check_texts(const Constraint& constraint) {
    if (constraint.alternatives.empty())
        fail("The constraint has no alternatives. Give at least one.");
    std::size_t bytes = 0;
    for (const auto& parts : constraint.alternatives)
        for (const ConstraintPart& part : parts) bytes += part.text.size();
    if (bytes > max_constraint_bytes)
        fail("The constraint has {} bytes of text, and the limit is {}. Shorten it.",
             with_commas(bytes), with_commas(max_constraint_bytes));
    for (const auto& parts : constraint.alternatives)
        for (const ConstraintPart& part : parts)
            if (valid_utf8_length(part.text) < part.text.size())
                fail("The constraint is not UTF-8 at byte {} of \"{}\".",
                     valid_utf8_length(part.text), printable(part.text));
}

Schemas read_schemas(const Constraint& constraint) {
    std::vector<std::string_view> texts;
    for (const auto& parts : constraint.alternatives)
        for (const ConstraintPart& part : parts)
            if (part.kind == ConstraintPart::Kind::schema) texts.push_back(part.text);
    Schemas schemas;
    std::size_t room = max_subschemas;
    for (std::size_t index = 0; index < texts.size(); ++index) {
        if (schemas.contains(texts[index])) continue;
        const std::string name =
            texts.size() == 1 ? "The schema" : fmt::format("Schema {}", index + 1);
        room -= (schemas[texts[index]] = read_schema(texts[index], name, room)).size();
    }
    return schemas;
}

Automaton compile_within(const Constraint& constraint, const Schemas& schemas,
                         const Allowance& allowance) {
    Grammar grammar;
    Alphabet utf8(grammar, Alphabet::Encoding::utf8);
    JsonGrammar json(grammar, allowance);
    const auto expression_of = [&](const ConstraintPart& part) {
        if (part.kind == ConstraintPart::Kind::literal) return grammar.literal(part.text);
        if (part.kind == ConstraintPart::Kind::regex) {
            const Expression texts = texts_matching(utf8, part.text, "The regex");
            if (texts == Grammar::nothing)
                fail("The regex matches no text. Check its anchors and classes.");
            return texts;
        }
        const Schema& schema = schemas.at(part.text).front();
        const Expression values = json.document(schema);
        if (values == Grammar::nothing)
            fail(
                "{} allows no value that can be written. Look for rules that contradict each "
                "other, "
                "numbers with too many digits, or more than {} levels of arrays and objects.",
                schema.place, JsonGrammar::max_nesting);
        return values;
    };

    Expression root = Grammar::nothing;
    for (const auto& parts : constraint.alternatives) {
        Expression whole = Grammar::empty;
        for (const ConstraintPart& part : parts)
            whole = grammar.sequence(whole, expression_of(part));
        root = grammar.choice(root, whole);
    }
    return write_table(determinise(grammar, root));
}

}  // namespace
}  // namespace constraints

Automaton compile(const Constraint& constraint) {
    constraints::check_texts(constraint);
    const constraints::Schemas schemas = constraints::read_schemas(constraint);
    std::exception_ptr too_large;
    for (const constraints::Allowance& allowance : constraints::allowances) {
        try {
            return constraints::compile_within(constraint, schemas, allowance);
        } catch (const constraints::TooLarge&) {
            if (schemas.empty()) throw;
            too_large = std::current_exception();
        }
    }
    std::rethrow_exception(too_large);
}

}  // namespace coild::model
