#include "tests/fuzz/targets.h"

#include <algorithm>
#include <typeinfo>

#include "model/io/utf8.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fixtures/tiny_model.h"

namespace coild::tests {
namespace {

/// A library's own exceptions have messages that mean nothing to a user.
bool is_for_users(const std::exception& error) {
    const std::type_info& type = typeid(error);
    return type == typeid(std::runtime_error) || type == typeid(std::invalid_argument) ||
           std::string_view(type.name()).find("coild") != std::string_view::npos;
}

}  // namespace

std::optional<std::string> refusal_of(FuzzTarget target, std::string_view input) {
    try {
        target(input);
        return std::nullopt;
    } catch (const std::exception& error) {
        if (!is_for_users(error)) throw;
        const std::string message = error.what();
        const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7F; };
        if (message.find(' ') == std::string::npos || message.size() > 2000 ||
            model::valid_utf8_length(message) < message.size() ||
            std::ranges::any_of(message, is_control))
            throw;
        return message;
    }
}

const model::Model& fuzz_model() {
    static const model::Model tiny = [] {
        const TemporaryFolder folder;
        write_tiny_model(folder.path());
        return model::open_model(folder.path());
    }();
    return tiny;
}

}  // namespace coild::tests
