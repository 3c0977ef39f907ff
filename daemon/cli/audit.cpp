#include <iostream>
#include <nlohmann/json.hpp>

#include "daemon/cli/backend.h"
#include "daemon/cli/command.h"
#include "pipe/audit/diff.h"

namespace coild::daemon {
namespace {

void compare_logs(const std::string& a, const std::string& b) {
    const pipe::AuditDiff diff = pipe::diff_audit_logs(a, b);
    std::cout << diff.text() << std::flush;
    if (diff.first) throw std::runtime_error("The logs differ.");
    if (diff.common_rows == 0 || diff.common_probes == 0)
        throw std::runtime_error(
            "The logs have nothing to compare. Audit the same steps and requests in both.");
}

void run_audit(const Invocation& invocation) {
    const std::vector<std::string>& words = invocation.arguments;
    const auto is = [&](const char* action, std::size_t files) {
        return words.front() == action && words.size() == 1 + files;
    };
    if (!is("on", 1) && invocation.options.size() > invocation.options.count("model"))
        throw std::invalid_argument("Only `coild audit on FILE` takes these flags.");
    if (is("diff", 2)) return compare_logs(words[1], words[2]);
    if (!is("on", 1) && !is("off", 0) && !is("status", 0))
        throw std::invalid_argument("Use `coild audit on FILE`, `off`, `status` or `diff A B`.");

    Json request = invocation.options;
    request["op"] = "audit";
    request["action"] = words.front();
    if (is("on", 1)) request["file"] = path_for_daemon(words[1]);
    Json reply = Backend(invocation.config).client().request(request);
    reply.erase("id");
    reply.erase("done");
    std::cout << reply.dump(2) << '\n';
}

}  // namespace

Command audit_command() {
    const auto request = std::make_shared<AuditRequest>();  // It only checks the flags.
    return {
        .name = "audit",
        .help = "Turn a daemon's audit on or off, or find where two audit logs differ",
        .source = Command::Source::daemon,
        .arguments = {{"ACTION", "on, off, status or diff", true},
                      {"FILE", "The log to write, or the first to compare"},
                      {"OTHER", "The second log to compare"}},
        .options = omit(fields_of(*request), {"action", "file"}) + Fields{model_field(*request)},
        .run = [request](const Invocation& invocation) { run_audit(invocation); }};
}

}  // namespace coild::daemon
