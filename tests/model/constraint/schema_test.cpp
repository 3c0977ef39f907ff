#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tests/model/constraint/automata.h"

namespace coild::tests {
namespace {

using PartKind = model::ConstraintPart::Kind;

/// The tests write ' for ".
std::string requoted(std::string text) {
    std::ranges::replace(text, '\'', '"');
    return text;
}

model::Automaton schema_automaton(const std::string& schema) {
    return compile_part(PartKind::schema, requoted(schema));
}

struct SchemaCase {
    std::string schema;
    std::vector<std::string> accepted;
    std::vector<std::string> refused;
};

void check_texts(const model::Automaton& automaton, const SchemaCase& given) {
    CAPTURE(given.schema);
    for (const bool expected : {true, false})
        for (const std::string& text : expected ? given.accepted : given.refused) {
            CAPTURE(text);
            CHECK(oracle::accepts(automaton, requoted(text)) == expected);
        }
}

std::string in_arrays(std::size_t depth) {
    return repeated("[", depth) + repeated("]", depth);
}

/// A schema with `count` required properties, whose schemas are `values` in turn.
std::string wide_schema(std::size_t count, const std::vector<std::string>& values) {
    std::string properties, names;
    for (std::size_t index = 0; index < count; ++index) {
        const std::string name = fmt::format("{}'{}_of_the_Item_{}'", index == 0 ? "" : ",",
                                             static_cast<char>('a' + index % 26), index);
        properties += name + ":" + values[index % values.size()];
        names += name;
    }
    return "{'properties':{" + properties + "},'required':[" + names + "]}";
}

}  // namespace

TEST_CASE("A schema's automaton takes the values that it should, and writes only JSON") {
    const SchemaCase given = GENERATE(values<SchemaCase>({
        {"{'type':['boolean','null'],'title':'T'}", {"true", " null"}, {"0", "  true", "true "}},
        {"{'type':'string'}",
         {"''", "'é🐱'", R"('\'\\\n\u0000\u00E9\ud83d\udc31')"},
         {"'\n'", R"('\ud83d')", R"('\udc31')", R"('\x')", "'\xC0\x80'", "'\xED\xA0\x80'"}},
        {"{'minLength':2,'maxLength':3}", {"'ab'", R"('🐱\n\ud83d\udc31')"}, {"'🐱'", "'abcd'", "1"}},
        {"{'pattern':'b+c'}", {"'bc'", "'abbcd'"}, {"'b c'"}},
        {R"({'pattern':'^a|\'$'})", {"'ab'", R"('b\'')"}, {"'ba'", R"('\'b')"}},
        {"{'pattern':'^(abc)+$','minLength':4,'maxLength':8}",
         {"'abcabc'"},
         {"'abc'", "'abcabcabc'"}},
        {"{'allOf':[{'pattern':'^a'},{'pattern':'z$'}]}", {"'a-z'"}, {"'a'", "'z'"}},
        {"{'format':'date'}",
         {"'2024-02-29'", "'2000-02-29'", "'1999-12-31'"},
         {"'1900-02-29'", "'2023-02-29'", "'2024-04-31'"}},
        {"{'format':'date-time'}", {"'2024-01-02T23:59:59.5-05:00'"}, {"'2024-01-02T24:00:00Z'"}},
        {"{'format':'duration'}", {"'P1Y2M3DT4H5M'", "'P2W'"}, {"'P'", "'PT'", "'P1H'"}},
        {"{'format':'email'}",
         {"'ann.lee@mail.example.com'"},
         {"'a..b@c.com'", "'a@b'", "'a@b.test'"}},
        {"{'format':'email','maxLength':8}", {"'ab@c.org'"}, {"'abc@d.org'"}},
        {"{'format':'uri','minLength':1,'maxLength':2083}",
         {"'https://a.io:80/b%20c?d=e#f'"},
         {"'a.io'"}},
        {"{'format':'uuid4'}",
         {"'123e4567-e89b-42d3-a456-426614174000'"},
         {"'123e4567-e89b-12d3-a456-426614174000'"}},
        {"{'format':'ipv4'}", {"'10.0.255.1'"}, {"'10.0.256.1'", "'10.0.01.1'"}},
        {"{'format':'ipv6'}", {"'::1'", "'1:2:3:4:5:6:7:8'"}, {"'1::2::3'"}},
        {"{'format':'base64'}", {"'YWJj'", "'YQ=='"}, {"'YQ='"}},
        {"{'format':'time','pattern':'^12:00$'}", {"'12:00'"}, {"'12:00:00Z'"}},
        {"{'format':'cuid','pattern':'^c'}", {"'c1'"}, {"'d1'"}},
        {"{'type':'number'}", {"0", "-1.5", "2E-10"}, {"01", "1.", ".5", "+1", "1e999"}},
        {"{'type':'integer','minimum':-9007199254740991,'maximum':9007199254740991}",
         {"9007199254740991", "-9007199254740991"},
         {"9007199254740992", "-9007199254740992", "1.5"}},
        {"{'exclusiveMinimum':0,'exclusiveMaximum':100}",
         {"0.000000000000001", "99.99999999999999"},
         {"0.0", "-0", "100", "99.999999999999999"}},
        {"{'minimum':-1e308,'maximum':1e308}", {"-12.5", "999999999999999"}, {"1e2"}},
        {"{'enum':['a\\n',1.5,null,{'b':[1]}]}",
         {"'a\\n'", "1.5", "null", "{'b':[1]}"},
         {"'a'", "1"}},
        {"{'enum':['a','bc',1],'type':'string','minLength':2}", {"'bc'"}, {"'a'", "1"}},
        {"{'enum':[1,2],'const':2}", {"2"}, {"1"}},
        {"{'items':{'type':'null'},'minItems':1,'maxItems':2}",
         {"[null]", "[\n  null,\n  null\n]"},
         {"[]", "[null,]", "[null,null,null]", "[\n\nnull]"}},
        {"{'prefixItems':[{'const':1},{'const':2}]}", {"[1, 2]"}, {"[1]", "[2,1]", "[1,2,3]"}},
        {"{'items':[{'const':1}],'additionalItems':{'const':2}}", {"[1]", "[1,2,2]"}, {"[1,1]"}},
        {"{'properties':{'z':{'const':1},'m':{'const':2},'a':{'const':3}},'required':['m']}",
         {"{'m':2}", "{'z':1,'m':2,'a':3}", "{\n  'm': 2,\n  'a': 3\n}"},
         {"{}", "{'z':1,'a':3}", "{'m':2,'z':1}", "{'m':2,}", "{'m':2,'m':2}", "{'m':2,'b':3}"}},
        {"{'properties':{'a':{'not':{}},'b':false}}", {"{}"}, {"{'a':1}", "{'b':1}"}},
        {"{'required':['a'],'additionalProperties':{'const':1}}", {"{'a':1}"}, {"{}", "{'a':2}"}},
        {"{'propertyNames':{'enum':['a','b']},'additionalProperties':{'const':1},'minProperties':"
         "1}",
         {"{'b':1, 'a':1}"},
         {"{}", "{'c':1}"}},
        {"{'patternProperties':{'^a':{'const':1}},'propertyNames':{'maxLength':2}}",
         {"{'ab':1}"},
         {"{'abc':1}", "{'b':1}", "{'a':2}"}},
        {"{'anyOf':[{'type':'string'},{'type':'number'}],'type':'integer'}", {"1"}, {"1.5", "''"}},
        {"{'type':'null','x-foo':1,'id':3,'format':'color','uniqueItems':true}", {"null"}, {"1"}},
        {"{'type':['null','boolean'],'not':{'type':'null'}}", {"true"}, {"null"}},
        {"{'anyOf':[{'type':'integer'},{'type':'null'}],'minimum':1}", {"1", "null"}, {"0"}},
        {"{'$schema':'http://json-schema.org/draft-04/"
         "schema#','type':'integer','minimum':1,'exclusiveMinimum':true}",
         {"2"},
         {"1"}},
        {"{'allOf':[{'properties':{'a':{'const':1}}},{'properties':{'b':{'const':2}},'required':['"
         "a']}]}",
         {"{'a':1}", "{'a':1,'b':2}"},
         {"{'b':2}"}},
        {"{'allOf':[{'properties':{'a':{'const':1}}},{'additionalProperties':false}]}",
         {"{}"},
         {"{'a':1}"}},
        {"{'properties':{'a':{'enum':[1,2]}},'patternProperties':{'a':{'const':2}}}",
         {"{'a':2}"},
         {"{'a':1}"}},
        {"{'properties':{'a':{'const':1},'b':{'const':2}},'minProperties':1,'maxProperties':1}",
         {"{'a':1}", "{'b':2}"},
         {"{}", "{'a':1,'b':2}"}},
        {"{'oneOf':[{'enum':[1,2]},{'enum':[2.0,3]}]}", {"1", "3"}, {"2", "2.0"}},
        {"{'type':'object','oneOf':[{'properties':{'k':{'const':1}}},{'properties':{'k':{'const':2}"
         "}}]}",
         {"{'k':1}", "{'k':2}"},
         {"{}"}},
        {"{'properties':{'a':{'const':1},'b':{'const':2}},'dependentRequired':{'a':['b']}}",
         {"{'b':2}", "{'a':1,'b':2}"},
         {"{'a':1}"}},
        {"{'type':'integer','if':{'minimum':5},'then':{'const':7},'else':{'minimum':3}}",
         {"3", "7"},
         {"2", "5"}},
        {"{'$id':'http://a/"
         "b','items':{'$ref':'c#n'},'$defs':{'c':{'$id':'c','$anchor':'n','const':1}}}",
         {"[1]"},
         {"[2]"}},
        // Which inner object it was decides what may follow.
        {"{'anyOf':[{'prefixItems':[{'properties':{'a':{'const':1}}},{'const':'A'}]},"
         "{'prefixItems':[{'additionalProperties':{'const':2}},{'const':'B'}]}]}",
         {"[{'a':1},'A']", "[{'a':2},'B']", "[{},'A']", "[{},'B']"},
         {"[{'a':1},'B']", "[{'a':2},'A']"}},
        {"{'oneOf':[{'$ref':'#/$defs/a~1b'},{'$ref':'#/$defs/c%20d'}],"
         "'discriminator':{'propertyName':'k'},'$defs':{"
         "'a/b':{'type':'object','properties':{'k':{'const':'a'},'n':{'const':1}}},"
         "'c d':{'type':'object','properties':{'k':{'const':'c'}}}}}",
         {"{'k':'a','n':1}", "{'k':'c'}"},
         {"{}", "{'n':1}", "{'k':'c','n':1}"}},
    }));
    CAPTURE(given.schema);
    const model::Automaton automaton = schema_automaton(given.schema);
    check_texts(automaton, given);
    check_promises(automaton);
    std::mt19937 random(3);
    for (int round = 0; round < 10; ++round) {
        const std::string output = random_output(automaton, random);
        CAPTURE(output);
        CHECK(nlohmann::json::accept(output));
    }
}

TEST_CASE("A free value or a recursive schema may have up to 16 levels") {
    check_texts(schema_automaton("{'type':'array','items':{'$ref':'#'}}"),
                {"", {"[[],[]]", in_arrays(16)}, {"[1]", in_arrays(17)}});
    check_texts(schema_automaton("{'type':'object'}"),
                {"",
                 {"{'a': [1e5, {'b': null}, 'c'], '': {}}",
                  "{'a':" + repeated("[", 15) + "'é'" + repeated("]", 15) + "}"},
                 {"[]", "{'a':[}]", "{a:1}", "{'a':" + in_arrays(16) + "}"}});
}

TEST_CASE("A number is taken just if it is within its bounds") {
    std::mt19937 random(4);
    const auto hundredths = [&] {
        const int size = random() % 2 == 0 ? 150 : 12'000;
        const int value = static_cast<int>(random() % (2UL * size)) - size;
        return random() % 2 == 0 ? value : value / 100 * 100;
    };
    for (int round = 0; round < 60; ++round) {
        const int low = hundredths(), high = low + 200 + std::abs(hundredths());
        const bool is_open = round % 2 == 0, is_integer = round % 3 == 0;
        const std::string schema =
            fmt::format("{{'type':'{}','{}':{},'{}':{}}}", is_integer ? "integer" : "number",
                        is_open ? "exclusiveMinimum" : "minimum", low / 100.0,
                        is_open ? "exclusiveMaximum" : "maximum", high / 100.0);
        CAPTURE(schema);
        const model::Automaton automaton = schema_automaton(schema);
        std::vector<int> wrong;
        for (int step = -120; step <= 120; ++step)
            for (const int value : {low + step, high + step, step * 100}) {
                const bool within =
                    is_open ? low < value && value < high : low <= value && value <= high;
                if (oracle::accepts(automaton, fmt::format("{:g}", value / 100.0)) !=
                    (within && (!is_integer || value % 100 == 0)))
                    wrong.push_back(value);
            }
        CAPTURE(wrong);
        CHECK(wrong.empty());
    }
}

TEST_CASE("Alternatives may begin alike, whether as text or as JSON") {
    const model::Automaton automaton = model::compile({{
        {{PartKind::regex, requoted(R"(\{'a':[^}]!)")}},
        {{PartKind::schema, requoted("{'properties':{'a':{'type':'string'}}}")},
         {PartKind::literal, "?"}},
        {{PartKind::literal, "{é"}, {PartKind::schema, "{\"const\":1}"}},
        {},
    }});
    check_texts(automaton,
                {"", {"{'a':'!", "{'a':'!'}?", "{'a':é!", "{é1", ""}, {"{'a':''}", "{é"}});
    check_promises(automaton);
    CHECK_THROWS_WITH(model::compile({}), mentions("no alternatives"));
}

TEST_CASE("A string's plain run is all the room that it has left") {
    const auto run_after = [](const std::string& schema, const std::string& text) {
        const model::Automaton automaton = schema_automaton(schema);
        oracle::Stepper stepper(automaton);
        REQUIRE(stepper.step(requoted(text)));
        return stepper.plain_run();
    };
    CHECK(run_after("{'type':'string'}", "'") == model::Automaton::max_plain_run);
    CHECK(run_after("{'maxLength':300}", "'") == model::Automaton::max_plain_run);
    CHECK(run_after("{'maxLength':10}", "'aé") == 8);
    CHECK(run_after("{'pattern':'^[a-z]*$'}", "'a") == 0);
}

TEST_CASE("A schema of 100 properties fits with the first allowance") {
    const model::Automaton automaton = schema_automaton(
        wide_schema(100, {"{'type':'string'}", "{'type':'number'}", "{'type':['integer','null']}",
                          "{'format':'date-time'}", "{'items':{'maxLength':80}}"}));
    CHECK(
        oracle::Stepper(automaton).step(requoted("{\n" + repeated(" ", 16) + "'a_of_the_Item_0'")));
}

TEST_CASE("A large maximum is lowered, and further if the schema would not fit") {
    const auto letters = [](std::size_t count) { return "'" + repeated("a", count) + "'"; };
    check_texts(schema_automaton("{'maxLength':1e30}"), {"", {letters(2048)}, {letters(2049)}});
    check_texts(schema_automaton("{'minLength':2100,'maxLength':9999}"),
                {"", {letters(2100)}, {letters(2099)}});
    const auto zeros = [](std::size_t count) {
        return "[[0" + repeated(",0", count - 1) + "],[],[],[]]";
    };
    check_texts(schema_automaton("{'prefixItems':[{'items':{'type':'number'},'maxItems':999},"
                                 "{'items':{'type':['number','null']},'maxItems':999},"
                                 "{'items':{'type':['number','boolean']},'maxItems':999},"
                                 "{'items':{'type':['number','string']},'maxItems':999}]}"),
                {"", {zeros(32)}, {zeros(33)}});
}

TEST_CASE("A schema that is malformed, unsupported or too large is refused by its cause") {
    std::string chain = "{'$ref':'#/$defs/0','$defs':[";
    for (int index = 1; index < 1000; ++index)
        chain += fmt::format("{{'$ref':'#/$defs/{}'}},", index);
    std::string rereads = "{'$defs':" + repeated("{'const':", 20) + "'" + repeated("a", 300'000) +
                          "'" + repeated("}", 20) + ",'anyOf':[";
    for (int depth = 0; depth < 20; ++depth)
        rereads += "{'$ref':'#/$defs" + repeated("/const", depth) + "'},";

    const auto [schema, cause] = GENERATE_COPY(table<std::string, std::string>({
        {"{'properties':{'a':{'items':{'multipleOf':2}}}}",
         "'multipleOf' at #/properties/a/items is not supported"},
        {"{'$ref':'#/$defs/A','$defs':{'A':{'uniqueItems':true}}}", "'uniqueItems' at #/$defs/A"},
        {"{'items':{'pattern':'('}}", "'pattern' at #/items has a group that is not closed"},
        {"{'type':'str'}", "or object, not 'str'"},
        {"{'minLength':-1}", "must be an integer from 0, not -1"},
        {"{'required':[1]}", "must be a list of strings"},
        {"{'anyOf':[]}", "one schema or more"},
        {"{'items':3}", "at #/items must be an object, true or false"},
        {"{'const':[18446744073709551617]}", "2^63 or more"},
        {"{'type':", "not valid JSON"},
        {"{'$ref':'other.json'}", "a place in the same schema"},
        {"{'$ref':'#/$defs/A'}", "a place in the same schema"},
        {"{'anyOf':[{'$ref':'#'}]}", "refers to itself"},
        {"{'oneOf':[{'const':1},{'const':1.0}]}", "allows no value"},
        {"{'minProperties':2}", "'minProperties'"},
        {"false", "allows no value"},
        {"{'type':'integer','minimum':1.2,'maximum':1.8}", "allows no value"},
        {"{'required':['a'],'additionalProperties':false}", "allows no value"},
        {"{'required':['a'],'propertyNames':{'const':'b'}}", "allows no value"},
        {"{'properties':{'a':{'$ref':'#'}},'required':['a']}", "more than 16 levels"},
        {in_arrays(100'000), "limit of 128 levels"},
        {chain + "{}]}", "more than 128 schemas inside one another"},
        {rereads + "{}]}", "more than 250,000 expressions"},
        {"{'anyOf':[" + repeated("{},", 1024) + "{}]}", "more than 1,024 alternatives"},
        {"{'items':{'type':'null'},'minItems':1e9}", "more than 16,384 states"},
    }));
    CHECK_THROWS_WITH(schema_automaton(schema), mentions(requoted(cause)));
}

TEST_CASE("Reading a large part of a schema again and again counts against the limit of steps") {
    const std::string part =
        GENERATE(as<std::string>(), "{'const':[[0" + repeated(",0", 10'000) + "]]}",
                 "{'dependentRequired':{'a':['b'" + repeated(",'b'", 10'000) + "]}}",
                 "{'required':['" + repeated("a", 600'000) + "']}");
    const std::string schema =
        "{'$defs':[" + part + "],'allOf':[" + repeated("{'$ref':'#/$defs/0'},", 2000) + "{}]}";
    CHECK_THROWS_WITH(schema_automaton(schema), mentions("steps to compile"));
}

}  // namespace coild::tests
