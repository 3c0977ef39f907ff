#include "model/chat/call_reader.h"

#include <algorithm>
#include <utility>

#include "model/io/file.h"
#include "model/io/json.h"

namespace coild::model {
namespace {

bool is_json_space(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

bool may_stand_outside_strings(char byte) {
    constexpr std::string_view bytes = "{}[],:\"+-.0123456789Etruefalsenull";
    return is_json_space(byte) || bytes.find(byte) != std::string_view::npos;
}

std::string without_spaces(std::string text) {
    std::erase_if(text, is_json_space);
    return text;
}

}  // namespace

CallPatterns::CallPatterns(const CallSyntax& syntax, std::span<const std::string> names)
    : suffix(without_spaces(syntax.after_arguments)),
      is_bare(syntax.before_name.empty() || syntax.before_name.starts_with('{')) {
    for (const std::string& name : names) {
        const std::string prefix =
            without_spaces(syntax.before_name + name + syntax.before_arguments + '{');
        prefixes[prefix] = name;
        // Llama 3 may begin a call with a token that its template writes only for built-in tools.
        if (is_bare) prefixes["<|python_tag|>" + prefix] = name;
    }
}

ReplyDelta CallReader::read(std::string_view text, bool is_last) {
    for (const char byte : text) feed(byte);
    if (expect_ == Expect::sure_call && attempt_.place != Place::prefix) {
        hand_over_call();
    } else if (is_last && !(has_calls() && trimmed(attempt_.text).empty())) {
        give_up();
    }
    return std::exchange(delta_, {});
}

void CallReader::feed(char byte) {
    if (take(byte)) return;
    if (attempt_.text.empty()) {
        attempt_.text = byte;
        return give_up();
    }
    // The attempt failed. This byte may begin the next call, and so may the bytes that were taken
    // for the suffix, so they are fed again.
    const std::size_t spent = std::min(attempt_.suffix_at, attempt_.text.size());
    const std::string again = attempt_.text.substr(spent) + byte;
    attempt_.text.resize(spent);
    give_up();
    for (const char each : again) feed(each);
}

bool CallReader::take(char byte) {
    const Place place = attempt_.place;
    if (place == Place::arguments) {
        if (!take_arguments(byte)) return false;
    } else if (!is_json_space(byte)) {
        attempt_.matched += byte;
        if (place == Place::prefix ? !match_prefix()
                                   : !patterns_->suffix.starts_with(attempt_.matched))
            return false;
    }
    attempt_.text += byte;
    if (attempt_.place == Place::suffix && attempt_.matched.size() == patterns_->suffix.size()) {
        hand_over_call();
        attempt_ = {};
    }
    return true;
}

bool CallReader::match_prefix() {
    if (patterns_->is_bare && has_content_) return false;
    const auto prefix = patterns_->prefixes.lower_bound(attempt_.matched);
    if (prefix == patterns_->prefixes.end() || !prefix->first.starts_with(attempt_.matched))
        return false;
    if (prefix->first.size() > attempt_.matched.size()) return true;
    attempt_.place = Place::arguments;
    attempt_.matched.clear();
    attempt_.name = prefix->second;
    attempt_.arguments = '{';
    attempt_.depth = 1;
    return true;
}

// Braces and quotes show where the arguments end. The checks before that only let a broken call
// fail early, so that it does not swallow the next one.
bool CallReader::take_arguments(char byte) {
    if (attempt_.in_string) {
        if (byte == '\n') return false;
        attempt_.in_string = attempt_.escaped || byte != '"';
        attempt_.escaped = !attempt_.escaped && byte == '\\';
    } else {
        if (!may_stand_outside_strings(byte)) return false;
        attempt_.in_string = byte == '"';
        if (byte == '{') ++attempt_.depth;
        if (byte == '}') --attempt_.depth;
    }
    attempt_.arguments += byte;
    if (attempt_.depth > 0) return true;
    attempt_.place = Place::suffix;
    attempt_.suffix_at = attempt_.text.size() + 1;
    return expect_ == Expect::sure_call || is_json(attempt_.arguments);
}

void CallReader::hand_over_call() {
    if (attempt_.arguments.empty()) return;
    if (!attempt_.name.empty()) ++calls_;
    if (expect_ == Expect::first_call && calls_ > 1) return;
    delta_.calls.push_back(
        {calls_ - 1, std::exchange(attempt_.name, {}), std::exchange(attempt_.arguments, {})});
}

void CallReader::give_up() {
    has_content_ = has_content_ || !trimmed(attempt_.text).empty();
    delta_.content += attempt_.text;
    attempt_ = {};
}

}  // namespace coild::model
