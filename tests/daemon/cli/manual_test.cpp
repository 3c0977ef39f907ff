// The manual has a row for everything that the tables in the source declare.
#include <algorithm>

#include "daemon/cli/command.h"
#include "daemon/protocols/socket/message.h"
#include "tests/catch.h"
#include "tests/fixtures/temporary_folder.h"

namespace coild::daemon {
namespace {

std::string manual_page(const std::string& name) {
    return tests::read_file(COILD_SOURCE_DIR "/docs/" + name);
}

/// The table row whose first cell is `name`, or nothing.
std::string row_of(const std::string& page, std::string_view name) {
    const std::size_t start = page.find("\n| `" + std::string(name) + "` |");
    if (start == std::string::npos) return "";
    return page.substr(start, page.find('\n', start + 1) - start);
}

void check_rows(const std::string& page, const Fields& fields) {
    for (const Field& declared : fields) {
        INFO(declared.name);
        const std::string row = row_of(page, declared.name);
        CHECK_FALSE(row.empty());
        if (const auto& value = declared.initial_value)
            CHECK_THAT(row, mentions("| " + std::to_string(*value) + " |"));
    }
}

TEST_CASE("The protocol's page lists every op, and every option with its default") {
    const std::string page = manual_page("protocol.md");
    for (Op op : ops()) {
        CHECK_THAT(page, mentions("## `" + std::string(op.name) + "`"));
        std::visit(
            [&](auto& request) {
                if constexpr (requires { fields_of(request); })
                    check_rows(page, fields_of(request));
            },
            op.defaults);
    }
}

TEST_CASE("The protocol's page and the operator's list every error code") {
    const std::string remedies = manual_page("operating.md");
    const std::string page = manual_page("protocol.md");
    for (const ErrorCode code : error_codes) {
        INFO(code.name);
        CHECK_FALSE(row_of(page, code.name).empty());
        CHECK_THAT(remedies, mentions('`' + std::string(code.name) + '`'));
    }
}

TEST_CASE("The commands' page lists every config key with its default") {
    Config config;
    check_rows(manual_page("commands.md"), fields_of(config));
}

TEST_CASE("The commands' page lists every command and its flags") {
    const std::string page = manual_page("commands.md");
    const std::string request_options = manual_page("protocol.md");
    for (const Command& command : commands()) {
        CHECK_THAT(page, mentions("## `coild " + std::string(command.name) + "`"));
        for (const Field& option : command.options) {
            const bool generates = command.name == "generate" || command.name == "chat";
            if (generates && !row_of(request_options, option.name).empty()) continue;
            std::string flag = "`--" + std::string(option.name);
            std::replace(flag.begin(), flag.end(), '_', '-');
            CHECK_THAT(page, mentions(flag));
        }
    }
}

}  // namespace
}  // namespace coild::daemon
