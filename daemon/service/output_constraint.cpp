#include "daemon/service/output_constraint.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"
#include "model/chat/thought_syntax.h"

namespace coild::daemon {
namespace {

using model::Constraint;
using PartKind = model::ConstraintPart::Kind;

constexpr std::size_t max_choices = 4096;
constexpr std::size_t max_choice_bytes = 4096;

Constraint one_part(PartKind kind, std::string text) {
    Constraint constraint;
    // A regex or a grammar that names the closing tag covers the thought itself. The search skips
    // the tag's first character, since an escape may follow it.
    const bool has_thought = kind != PartKind::schema &&
                             text.find(model::think_tags.close.substr(1)) != std::string::npos;
    constraint.alternatives.emplace_back().push_back(
        {.kind = kind, .text = std::move(text), .has_markers = has_thought});
    return constraint;
}

Constraint any_json_object() {
    return one_part(PartKind::schema, R"({"type":"object"})");
}

Type<Constraint> response_format_type() {
    return {
        R"({"type": "text"}, {"type": "json_object"} or )"
        R"({"type": "json_schema", "json_schema": {"schema": {...}}})",
        Notation::json,
        [](const Json& value) {
            if (!value.is_object()) reject(value);
            const Json& type = member_of(value, "type");
            if (type == "text") return Constraint();
            // llama.cpp takes a schema beside either type.
            const Json& beside = member_of(value, "schema");
            if (type == "json_object" && beside.is_null()) return any_json_object();
            if (type != "json_schema" && type != "json_object")
                reject_as("the type " + describe(type));
            const Json& schema =
                beside.is_null() ? member_of(member_of(value, "json_schema"), "schema") : beside;
            if (!schema.is_object()) reject_as(describe(schema) + " as the schema");
            return one_part(PartKind::schema, schema.dump());
        },
        R"({"type":"object","required":["type"],"properties":{)"
        R"("type":{"enum":["text","json_object","json_schema"]},"json_schema":{)"
        R"("type":"object","required":["schema"],"properties":{"schema":{"type":"object"}}}}})"};
}

Type<Constraint> regex_type() {
    const auto text = types::text();
    return {text.expects, text.notation,
            [=](const Json& value) { return one_part(PartKind::regex, text.read(value)); },
            text.schema};
}

Type<Constraint> grammar_type() {
    const auto text = types::text();
    return {"a grammar in GBNF", text.notation,
            [=](const Json& value) {
                std::string source = text.read(value);
                return source.empty() ? Constraint()
                                      : one_part(PartKind::grammar, std::move(source));
            },
            text.schema};
}

Type<Constraint> choice_type() {
    const auto texts = types::texts(max_choices, max_choice_bytes);
    return {texts.expects + ", and at least one", texts.notation,
            [=](const Json& value) {
                Constraint constraint;
                for (std::string& text : texts.read(value))
                    constraint.alternatives.push_back({{PartKind::literal, std::move(text)}});
                if (constraint.alternatives.empty()) reject(value);
                return constraint;
            },
            texts.schema};
}

Type<Constraint> bare_schema_type() {
    return {"a JSON Schema, as an object or as a string", Notation::json,
            [](const Json& value) {
                if (!value.is_object() && !value.is_string()) reject(value);
                return one_part(PartKind::schema,
                                value.is_string() ? value.get<std::string>() : value.dump());
            },
            R"({"type":["object","string"]})"};
}

Type<Constraint> structured_outputs_type() {
    return {R"(an object with one of "json", "regex", "grammar", "choice" and "json_object")",
            Notation::json,
            [](const Json& value) {
                if (!value.is_object()) reject(value);
                std::vector<Constraint> found;
                for (const auto& [name, item] : value.get_ref<const Json::object_t&>()) {
                    if (item.is_null() || item == false) continue;
                    if (name == "json") {
                        found.push_back(bare_schema_type().read(item));
                    } else if (name == "regex") {
                        found.push_back(regex_type().read(item));
                    } else if (name == "grammar") {
                        found.push_back(grammar_type().read(item));
                    } else if (name == "choice") {
                        found.push_back(choice_type().read(item));
                    } else if (name == "json_object" && item == true) {
                        found.push_back(any_json_object());
                    } else {
                        reject_as("the member " + quote(name));
                    }
                }
                if (found.size() != 1) reject_as(fmt::format("{} of them", found.size()));
                return std::move(found.front());
            },
            R"({"type":"object"})"};
}

/// A value without alternatives, such as {"type": "text"}, sets no constraint.
Field constraint_field(std::string_view name, std::optional<OutputConstraint>& target,
                       Type<Constraint> type, std::string_view help) {
    Field result{name, help, std::move(type.expects), type.notation};
    result.schema = std::move(type.schema);
    result.assign = [name, &target, read = std::move(type.read)](const Json& value) {
        Constraint constraint = read(value);
        if (constraint.alternatives.empty()) return;
        if (target) throw FieldError(not_both(target->field, name), name, false);
        target = {name, std::move(constraint)};
    };
    return result;
}

}  // namespace

Fields fields_of(std::optional<OutputConstraint>& target) {
    return {constraint_field("response_format", target, response_format_type(),
                             "Generate a JSON object, or JSON that is valid under a schema"),
            constraint_field("regex", target, regex_type(),
                             "Generate a text that this regular expression matches whole"),
            constraint_field("grammar", target, grammar_type(), "Generate a text of this grammar"),
            constraint_field("choice", target, choice_type(), "Generate one of these strings")};
}

Fields peer_fields_of(std::optional<OutputConstraint>& target) {
    return {
        constraint_field("structured_outputs", target, structured_outputs_type(),
                         "vLLM's way to give a constraint"),
        constraint_field("guided_json", target, bare_schema_type(),
                         "vLLM's older way to give a schema"),
        constraint_field("json_schema", target, bare_schema_type(),
                         "llama.cpp's way to give a schema"),
        constraint_field("guided_grammar", target, grammar_type(), "vLLM's older name for grammar"),
        constraint_field("guided_regex", target, regex_type(), "vLLM's older name for regex"),
        constraint_field("guided_choice", target, choice_type(), "vLLM's older name for choice")};
}

}  // namespace coild::daemon
