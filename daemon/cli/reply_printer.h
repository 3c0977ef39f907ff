#pragma once

#include <unistd.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "daemon/schema/json.h"

namespace coild::daemon {

/// Prints replies as they come. A thought goes to standard error, dimmed on a terminal, so a pipe
/// gets only the answer.
class ReplyPrinter {
public:
    void print(const Json& reply) {
        if (const std::string thought = reply.value("reasoning_content", ""); !thought.empty()) {
            std::cerr << (dims_ ? "\033[2m" + thought + "\033[0m" : thought);
            is_in_thought_ = true;
        }
        const auto& text = reply.at("text").get_ref<const std::string&>();
        if ((!text.empty() || reply.contains("finish_reason")) &&
            std::exchange(is_in_thought_, false))
            std::cerr << "\n\n";
        std::cout << text << std::flush;
    }

private:
    bool dims_ = isatty(STDERR_FILENO) == 1;
    bool is_in_thought_ = false;
};

}  // namespace coild::daemon
