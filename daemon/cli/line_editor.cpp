#include "daemon/cli/line_editor.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <iostream>
#include <stdexcept>

#include "model/io/file.h"
#include "model/io/text.h"

namespace coild::daemon {
namespace {

constexpr int history_turns = 1000;

// With this mode on, a terminal puts these marks around what is pasted.
constexpr const char *paste_mode_on = "\x1b[?2004h", *paste_mode_off = "\x1b[?2004l";
constexpr const char* paste_start = "\x1b[200~";
constexpr std::wstring_view paste_end = L"\x1b[201~";

// Our functions reach libedit's own by pressing the keys that those are bound to.
constexpr const char *accept_keys = "\x18\x05", *kill_line_key = "\x15";

const char* prompt_text(EditLine* /*editor*/) {
    return "> ";
}

unsigned char insert_paste(EditLine* editor, int /*key*/) {
    std::wstring text;
    for (wchar_t next = 0; !text.ends_with(paste_end); text += next)
        if (el_wgetc(editor, &next) != 1) return CC_EOF;
    text.resize(text.size() - paste_end.size());
    std::ranges::replace(text, L'\r', L'\n');
    el_winsertstr(editor, text.c_str());
    return CC_REFRESH;
}

unsigned char insert_line_break(EditLine* editor, int /*key*/) {
    el_insertstr(editor, "\n");
    return CC_REFRESH;
}

/// Nobody types a key in the same instant as Enter, so that is a paste on a terminal without marks.
unsigned char end_turn(EditLine* editor, int key) {
    pollfd input{STDIN_FILENO, POLLIN};
    if (poll(&input, 1, 10) == 1 && (input.revents & POLLHUP) == 0)
        return insert_line_break(editor, key);
    el_push(editor, accept_keys);
    return CC_NORM;
}

unsigned char drop_turn(EditLine* editor, int /*key*/) {
    el_push(editor, kill_line_key);
    el_push(editor, accept_keys);
    return CC_NORM;
}

}  // namespace

LineEditor::LineEditor(std::filesystem::path history_file)
    : history_file_(std::move(history_file)),
      history_(nullptr, history_end),
      editor_(nullptr, el_end) {
    std::setlocale(LC_CTYPE, "C.UTF-8");
    history_.reset(history_init());
    editor_.reset(el_init("coild", stdin, stderr, stderr));
    if (!history_ || !editor_) throw std::runtime_error("The line editor cannot be started.");
    HistEvent event;
    history(history_.get(), &event, H_SETSIZE, history_turns);
    history(history_.get(), &event, H_SETUNIQUE, 1);
    history(history_.get(), &event, H_LOAD, history_file_.c_str());

    EditLine* editor = editor_.get();
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_SIGNAL, 1);
    el_set(editor, EL_SAFEREAD, 1);
    el_set(editor, EL_PROMPT, prompt_text);
    el_set(editor, EL_HIST, history, history_.get());
    el_set(editor, EL_SETTY, "-d", "-intr", nullptr);
    el_set(editor, EL_ADDFN, "insert-paste", "", insert_paste);
    el_set(editor, EL_ADDFN, "insert-line-break", "", insert_line_break);
    el_set(editor, EL_ADDFN, "end-turn", "", end_turn);
    el_set(editor, EL_ADDFN, "drop-turn", "", drop_turn);
    for (const auto& [keys, action] : {std::pair(paste_start, "insert-paste"),
                                       {"\\e^J", "insert-line-break"},
                                       {"\\e^M", "insert-line-break"},
                                       {"^J", "end-turn"},
                                       {"^M", "end-turn"},
                                       {"^C", "drop-turn"},
                                       {accept_keys, "ed-newline"},
                                       {kill_line_key, "em-kill-line"},
                                       {"^W", "ed-delete-prev-word"},
                                       {"^R", "em-inc-search-prev"},
                                       {"\\e[3~", "ed-delete-next-char"}})
        el_set(editor, EL_BIND, keys, action, nullptr);
}

std::optional<std::string> LineEditor::read() {
    int count = 0;
    std::cerr << paste_mode_on;
    const char* line = el_gets(editor_.get(), &count);
    std::cerr << paste_mode_off;
    if (line == nullptr) return std::nullopt;
    std::string text(model::trimmed(line));
    if (text.empty()) return text;

    HistEvent event;
    history(history_.get(), &event, H_ENTER, text.c_str());
    std::error_code ignored;
    std::filesystem::create_directories(history_file_.parent_path(), ignored);
    history(history_.get(), &event, H_SAVE, history_file_.c_str());
    return text;
}

}  // namespace coild::daemon
