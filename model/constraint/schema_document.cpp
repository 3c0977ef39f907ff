#include "model/constraint/schema_document.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "model/io/error.h"

namespace coild::model::constraints {
namespace {

constexpr std::size_t max_base_bytes = 512;

constexpr std::pair<std::string_view, Types> type_names[] = {
    {"null", type::null},     {"boolean", type::boolean}, {"integer", type::integer},
    {"number", type::number}, {"string", type::string},   {"array", type::array},
    {"object", type::object}};

/// It is 0 for a name that is no type.
Types type_named(const Json& name) {
    for (const auto& [known, types] : type_names)
        if (name.is_string() && name.get_ref<const std::string&>() == known) return types;
    return 0;
}

std::string text_at(const Json& json, const char* name) {
    const auto found = json.find(name);
    return found != json.end() && found->is_string() ? found->get<std::string>() : "";
}

/// Addresses are only compared with each other and never fetched, so ".." stays as it is.
std::string join_address(const std::string& base, const std::string& relative) {
    if (relative.empty() || relative.starts_with('#')) return base + relative;
    if (relative.find(':') < relative.find_first_of("/#")) return relative;
    if (relative.starts_with('/')) {
        const std::size_t host = base.find("//");
        return (host == std::string::npos ? "" : base.substr(0, base.find('/', host + 2))) +
               relative;
    }
    return base.substr(0, base.rfind('/') + 1) +
           relative.substr(relative.starts_with("./") ? 2 : 0);
}

/// Decodes one step of a JSON pointer in a URI fragment.
std::string unescape_step(std::string_view step) {
    std::string name;
    for (std::size_t at = 0; at < step.size(); ++at) {
        const std::string_view code = step.substr(at + 1, 2);
        unsigned char byte = step[at];
        if (byte == '~' && (code.starts_with('0') || code.starts_with('1')))
            byte = step[++at] == '0' ? '~' : '/';
        else if (byte == '%')
            at +=
                std::from_chars(code.data(), code.data() + code.size(), byte, 16).ptr - code.data();
        name += static_cast<char>(byte);
    }
    return name;
}

bool find_path(const Json& json, const Json& wanted, std::string& path) {
    if (&json == &wanted) return true;
    if (!json.is_structured()) return false;
    for (const auto& item : json.items()) {
        if (!find_path(item.value(), wanted, path)) continue;
        path.insert(0, '/' + printable(item.key()));
        return true;
    }
    return false;
}

}  // namespace

Types type_of(const Json& value) {
    if (value.is_string()) return type::string;
    if (value.is_boolean()) return type::boolean;
    if (value.is_structured()) return value.is_array() ? type::array : type::object;
    if (!value.is_number()) return type::null;
    return std::trunc(value.get<double>()) == value.get<double>() ? type::integer : type::fraction;
}

std::size_t steps_to_read(const Json& value, std::uint32_t levels) {
    constexpr std::size_t bytes_per_step = 256;
    if (value.is_string()) return value.get_ref<const std::string&>().size() / bytes_per_step;
    if (!value.is_structured() || levels == 0) return 0;
    std::size_t steps = value.size();
    for (auto item = value.begin(); item != value.end(); ++item) {
        if (value.is_object()) steps += item.key().size() / bytes_per_step;
        steps += steps_to_read(*item, levels - 1);
    }
    return steps;
}

SchemaDocument::SchemaDocument(std::string_view text, std::string name)
    : name_(std::move(name)),
      root_(parse_json(text, name_, {.max_depth = max_schema_depth})),
      steps_per_error_(std::max<std::size_t>(1000, text.size() / 16)) {
    const std::string draft = text_at(root_, "$schema");
    for (const int number : {3, 4, 6, 7})
        if (draft.find(fmt::format("draft-0{}", number)) != std::string::npos)
            draft_ = std::max(number, 4);
    by_address_[""] = &root_;
    index(root_, "");
}

void SchemaDocument::index(const Json& json, const std::string& base) {
    if (!json.is_structured()) return;
    const std::string reference = text_at(json, "$ref");
    const std::string id =
        draft_ <= 7 && !reference.empty() ? "" : text_at(json, draft_ == 4 ? "id" : "$id");
    const std::string address = join_address(base, id);
    const std::string own_base = address.substr(0, std::min(address.find('#'), max_base_bytes));
    if (!id.empty()) by_address_.emplace(address.ends_with('#') ? own_base : address, &json);
    if (const std::string anchor = text_at(json, "$anchor"); !anchor.empty())
        by_address_.emplace(own_base + '#' + anchor, &json);
    if (!reference.empty()) addresses_[&json] = join_address(own_base, reference);
    for (const Json& inner : json) index(inner, own_base);
}

bool SchemaDocument::is_bare_reference(const Json& schema) {
    return draft_ <= 7 && addresses_.contains(&schema);
}

const Json* SchemaDocument::member_of(const Json& json, std::string_view name) {
    const auto [entry, is_new] = members_.try_emplace(&json);
    if (is_new && json.is_structured())
        for (const auto& item : json.items()) entry->second[item.key()] = &item.value();
    const auto found = entry->second.find(name);
    return found == entry->second.end() ? nullptr : found->second;
}

const Json* SchemaDocument::follow(const Json* json, std::string_view pointer) {
    for (std::size_t at = 0; at < pointer.size() && json != nullptr;) {
        const std::size_t end = std::min(pointer.find('/', at + 1), pointer.size());
        json = member_of(*json, unescape_step(pointer.substr(at + 1, end - at - 1)));
        at = end;
    }
    return json;
}

const Json* SchemaDocument::referent(const Json& schema) {
    const auto reference = addresses_.find(&schema);
    if (reference == addresses_.end()) return nullptr;
    const auto [known, is_new] = referents_.try_emplace(&schema);
    if (is_new) known->second = resolve(reference->second);
    return known->second;
}

const Json* SchemaDocument::resolve(const std::string& address) {
    const std::size_t mark = std::min(address.find('#'), address.size());
    const std::string_view fragment =
        std::string_view(address).substr(std::min(mark + 1, address.size()));
    const bool is_pointer = fragment.empty() || fragment.starts_with('/');
    const auto found = by_address_.find(is_pointer ? address.substr(0, mark) : address);
    if (found == by_address_.end()) return nullptr;
    if (!is_pointer) return found->second;
    // Many schemas give an id to every property, and mean their pointers to start at the root.
    const Json* target = follow(found->second, fragment);
    return target != nullptr ? target : follow(&root_, fragment);
}

Types SchemaDocument::types_of_property(std::string_view name) {
    const Json* properties = member_of(root_, "properties");
    int budget = 64;
    return types_of(properties == nullptr ? nullptr : member_of(*properties, name), budget);
}

Types SchemaDocument::types_of(const Json* schema, int& budget) {
    if (schema == nullptr || --budget < 0) return type::any;
    Types types = types_of(referent(*schema), budget);
    if (is_bare_reference(*schema)) return types;
    const auto narrow = [&](Types allowed) { types &= allowed != 0 ? allowed : type::any; };
    for (const auto& [keyword, type_of_item] :
         {std::pair{"type", &type_named}, std::pair{"enum", &type_of}}) {
        const Json* list = member_of(*schema, keyword);
        if (list == nullptr) continue;
        const auto [listed, is_new] = listed_types_.try_emplace(list);
        if (is_new)
            for (const Json& item : *list) listed->second |= type_of_item(item);
        narrow(listed->second);
    }
    for (const char* keyword : {"anyOf", "oneOf", "allOf"}) {
        const Json* branches = member_of(*schema, keyword);
        if (branches == nullptr) continue;
        Types all = 0;
        for (const Json& branch : *branches) {
            all |= types_of(&branch, budget);
            if (budget < 0 && all == type::any) break;
        }
        narrow(all);
    }
    if (const Json* constant = member_of(*schema, "const")) types &= type_of(*constant);
    return types;
}

std::string SchemaDocument::name_of(const Json& schema, std::string_view keyword) const {
    constexpr std::size_t longest_path = 500;
    std::string path;
    find_path(root_, schema, path);
    if (path.size() > longest_path)
        path =
            "/..." + path.substr(std::min(path.find('/', path.size() - longest_path), path.size()));
    if (keyword.empty()) return fmt::format("{} at #{}", name_, path);
    return fmt::format("{}'s \"{}\" at #{}", name_, printable(keyword), path);
}

void SchemaDocument::refuse(const Json& schema, std::string_view keyword,
                            std::string_view problem) const {
    fail("{} {}.", name_of(schema, keyword), problem);
}

void Keyword::expect(bool holds, std::string_view what) const {
    if (!holds) refuse(fmt::format("must be {}, not {}", what, printable(dump_json(value))));
}

const std::string& Keyword::text() const {
    expect(value.is_string(), "a string");
    return value.get_ref<const std::string&>();
}

const Json::array_t& Keyword::list() const {
    expect(value.is_array(), "a list");
    return value.get_ref<const Json::array_t&>();
}

const Json::object_t& Keyword::members() const {
    expect(value.is_object(), "an object");
    return value.get_ref<const Json::object_t&>();
}

long double Keyword::number() const {
    expect(value.is_number(), "a number");
    return value.get<long double>();
}

std::uint32_t Keyword::count() const {
    expect(type_of(value) == type::integer && number() >= 0, "an integer from 0");
    return static_cast<std::uint32_t>(std::min<long double>(number(), UINT32_MAX - 2));
}

Types Keyword::types() const {
    expect(value.is_string() || value.is_array(), "a type or a list of types");
    Types all = 0;
    for (const Json& name_of_type : value) {
        expect(type_named(name_of_type) != 0,
               "null, boolean, integer, number, string, array or object");
        all |= type_named(name_of_type);
    }
    return all;
}

}  // namespace coild::model::constraints
