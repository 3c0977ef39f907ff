#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include <histedit.h>

namespace coild::daemon {

/// Reads turns from a terminal, with editing and a history. Lines that are pasted make one turn.
class LineEditor {
public:
    /// The history is kept in `history_file`, unless that is empty.
    explicit LineEditor(std::filesystem::path history_file);

    /// Returns nothing after Ctrl-D, and an empty text after Ctrl-C.
    std::optional<std::string> read();

private:
    std::filesystem::path history_file_;
    std::unique_ptr<History, void (*)(History*)> history_;
    std::unique_ptr<EditLine, void (*)(EditLine*)> editor_;
};

}  // namespace coild::daemon
