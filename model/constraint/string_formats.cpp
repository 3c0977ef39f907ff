#include "model/constraint/string_formats.h"

#include <algorithm>

namespace coild::model::constraints {
namespace {

/// These formats have several parts of free length. To count the total length takes a state for
/// each part at each length, which is too many. So under a generous `max_length` each part gets its
/// own bound, and under a tight one a simpler regex is used.
std::optional<StringFormat> address_format(std::string_view name, std::uint32_t max_length) {
    // The domains that are reserved for special use are left out, as they receive no mail.
    const std::string host = R"([a-z0-9]{1,24}(?:[.-][a-z0-9]{1,12}){0,3}\.)"
                             R"((?!(?:arpa|invalid|local|localhost|onion|test)$)[a-z]{2,12})";
    const std::string plain_host = R"([a-z0-9]+(?:[.-][a-z0-9]+)*\.[a-z]{2,3})";
    const auto fitting = [&](std::uint32_t longest, const std::string& bounded,
                             const std::string& plain, std::uint32_t longest_plain) {
        return max_length >= longest ? StringFormat{bounded}
                                     : StringFormat{plain, std::min(max_length, longest_plain)};
    };
    if (name == "hostname" || name == "idn-hostname") return fitting(76, host, plain_host, 63);
    if (name == "email" || name == "idn-email")
        return fitting(139, R"([\w+-]{1,24}(?:\.[\w+-]{1,18}){0,2}@)" + host,
                       R"([\w+-]+(?:\.[\w+-]+)*@)" + plain_host, 63);
    if (name == "uri" || name == "uri-reference" || name == "url" || name == "iri" ||
        name == "iri-reference" || name == "uri-template")
        return fitting(
            723,
            "https?://" + host + R"((?::[1-9]\d{0,3})?)" +
                R"((?:[/?](?:[\w!$&'()*+,./:;=?@~-]|%[\dA-F]{2}){0,200})?(?:#[\w-]{1,32})?)",
            "https?://" + plain_host + R"((?:/[\w!$&'()*+,./:;=?@~-]*)?)", 200);
    return std::nullopt;
}

}  // namespace

std::optional<StringFormat> string_format(std::string_view name, std::uint32_t max_length) {
    if (auto address = address_format(name, max_length)) return address;

    const std::string date =
        R"((?:[1-9]\d{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30))"
        R"(|(?:0[13578]|1[02])-31))"
        R"(|(?:[1-9]\d(?:0[48]|[2468][048]|[13579][26])|(?:[2468][048]|[13579][26])00)-02-29))";
    const std::string minute = R"((?:[01]\d|2[0-3]):[0-5]\d)";
    const std::string time = minute + R"(:[0-5]\d(?:\.\d{1,6})?(?:Z|[+-])" + minute + ")";
    const auto units = [](char large, char middle, char small) {
        const std::string count = R"(\d{1,5})";
        const std::string from_middle = count + middle + "(?:" + count + small + ")?";
        return "(?:" + count + large + "(?:" + from_middle + ")?|" + from_middle + "|" + count +
               small + ")";
    };
    const std::string clock = "T" + units('H', 'M', 'S');
    const std::string octet = R"((?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
    const auto uuid = [](std::string_view version) {
        return "[0-9a-f]{8}-[0-9a-f]{4}-" + std::string(version) +
               "[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}";
    };
    const std::string group = "[0-9a-f]{1,4}";
    const std::string groups = "(?:" + group + "(?::" + group + "){0,2})?";

    const std::pair<std::string_view, std::string> formats[] = {
        {"date", date},
        {"time", time},
        {"date-time", date + "T" + time},
        {"duration",
         R"(P(?:\d{1,5}W|)" + clock + "|" + units('Y', 'M', 'D') + "(?:" + clock + ")?)"},
        {"uuid", uuid("[1-8]")},
        {"uuid1", uuid("1")},
        {"uuid3", uuid("3")},
        {"uuid4", uuid("4")},
        {"uuid5", uuid("5")},
        {"uuid7", uuid("7")},
        {"ipv4", octet + R"((?:\.)" + octet + "){3}"},
        {"ipv6", group + "(?::" + group + "){7}|" + groups + "::" + groups},
        {"base64",
         "(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/][AQgw]==|[A-Za-z0-9+/]{2}[AEIMQUYcgkosw048]=)?"},
        {"json-pointer", "(?:/(?:[^/~]|~[01])*)*"},
        {"relative-json-pointer", R"((?:0|[1-9]\d{0,3})(?:#|(?:/(?:[^/~]|~[01])*)*))"},
        {"regex", R"(\^?(?:(?:[\w .,:/@=-]|\\[dsw.]|\[(?:a-z|A-Z|0-9|_)+\])[*+?]?|\|)*\$?)"},
    };
    for (const auto& [known, regex] : formats)
        if (known == name) return StringFormat{regex, max_length};
    return std::nullopt;
}

}  // namespace coild::model::constraints
