// libFuzzer's way in. The variable FUZZ_TARGET names the target, and FUZZ_WORDS a file with a
// quoted word on each line.
#include <cctype>
#include <cstdlib>
#include <fstream>
#include <random>
#include <vector>

#include "tests/fuzz/targets.h"

namespace {

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

std::vector<std::string> read_words() {
    std::vector<std::string> words{R"("")"};
    std::ifstream file(variable("FUZZ_WORDS"));
    for (std::string line; std::getline(file, line);) words.push_back(line);
    return words;
}

/// Every string, number, word and pair of brackets, as far as the text looks like JSON or code.
std::vector<std::string_view> values_in(std::string_view text) {
    const auto is_word = [&](std::size_t at) {
        return std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_';
    };
    std::vector<std::string_view> values{text};
    std::vector<std::size_t> opened;
    for (std::size_t at = 0; at < text.size(); ++at) {
        std::size_t begin = at;
        if (text[at] == '"') {
            for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
        } else if (is_word(at)) {
            while (at + 1 < text.size() && is_word(at + 1)) ++at;
        } else if (std::string_view("]})").find(text[at]) != text.npos && !opened.empty()) {
            begin = opened.back();
            opened.pop_back();
        } else {
            if (std::string_view("[{(").find(text[at]) != text.npos) opened.push_back(at);
            continue;
        }
        values.push_back(text.substr(begin, at + 1 - begin));
    }
    return values;
}

/// Most changes to single bytes end at a syntax error, so this changes a whole value.
std::string with_a_value_changed(std::string_view text, std::minstd_rand& random) {
    static const std::vector<std::string> words = read_words();
    // clang-format off
    static const std::vector<std::string> extremes{
        "0", "1", "2", "-1", "33", "257", "65536", "1048575", "2147483648", "4294967296", "0.5",
        "9223372036854775807", "-9223372036854775808", "18446744073709551615", "1e39", "1e308",
        "1e-320", "true", "false", "null", "[]", "{}", "[[]]", R"("\u0000\n")", "\"é🐱\""};
    // clang-format on
    const auto any = [&](const auto& list) { return std::string(list[random() % list.size()]); };
    const std::vector<std::string_view> values = values_in(text);
    const std::string_view old = values[random() % values.size()];
    std::string value = random() % 3 == 0 ? any(words) : random() % 2 ? any(extremes) : any(values);
    if (old.starts_with('{') && random() % 2 == 0) {
        value = '{' + any(words) + ':' + value + (old == "{}" ? "" : ",");
        value += old.substr(1);
    } else if (random() % 8 == 0) {
        value = random() % 2 == 0 ? '[' + std::string(old) + ']' : value + ',' + std::string(old);
    } else if (!old.starts_with('"') && value.starts_with('"') && random() % 2 == 0) {
        value = value.substr(1, value.size() - 2);
    }
    return std::string(text).replace(old.data() - text.data(), old.size(), value);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t max_size);

std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t max_size,
                                    unsigned seed) {
    std::minstd_rand random(seed);
    const std::string_view text(data, size);
    const bool is_binary = text.find('\0') != text.npos;
    if (is_binary || random() % 3 == 0) return LLVMFuzzerMutate(data, size, max_size);
    return with_a_value_changed(text, random).copy(data, max_size);
}

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    static const auto target = coild::tests::fuzz_targets.at(variable("FUZZ_TARGET"));
    coild::tests::refusal_of(target, {data, size});
    return 0;
}
}
// NOLINTEND(readability-identifier-naming)
