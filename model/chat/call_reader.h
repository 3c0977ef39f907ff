// Finds the calls of tools in a model's output, as it comes.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/chat/call_syntax.h"

namespace coild::model {

/// What a request's readers look for. White space in it is left out, as it is ignored in a call.
struct CallPatterns {
    CallPatterns(const CallSyntax& syntax, std::span<const std::string> names);

    /// Each way to begin a call, up to the brace that opens its arguments, and the tool's name.
    std::map<std::string, std::string> heads;
    std::string tail;
    bool is_bare;  ///< Nothing but JSON marks a call, so it counts only before any content.
};

/// What a reply has gained.
struct ReplyDelta {
    struct Call {
        std::size_t index;
        std::string name;  ///< Empty if this goes on with an earlier delta's arguments.
        std::string arguments;
    };

    std::string content;
    std::vector<Call> calls;
};

/// Splits one reply into content and calls. What may be a call is held back until it is known to be
/// one, so the deltas join to the same reply however the text is cut. It takes linear time.
class CallReader {
public:
    enum class Expect {
        any_calls,
        first_call,  ///< Later ones are dropped.
        sure_call,   ///< A constraint makes the reply one call, so its arguments need not wait.
    };

    /// `patterns` must outlive this.
    CallReader(const CallPatterns& patterns, Expect expect)
        : patterns_(&patterns), expect_(expect) {}

    /// `text` is whole characters. With `is_last`, an unfinished call becomes content.
    ReplyDelta read(std::string_view text, bool is_last);

    bool has_calls() const { return calls_ > 0; }

private:
    enum class Place { head, arguments, tail };

    /// The call that may be under way.
    struct Attempt {
        Place place = Place::head;
        std::string text;     ///< All of it, and the white space before it.
        std::string matched;  ///< Of the head or the tail, without white space.
        std::string name;
        std::string arguments;
        std::size_t tail_at = std::string::npos;  ///< In `text`.
        std::size_t depth = 0;
        bool in_string = false;
        bool escaped = false;
    };

    void feed(char byte);

    /// Each returns false if the attempt has failed.
    bool take(char byte);
    bool match_head();
    bool take_arguments(char byte);

    void hand_over_call();
    void give_up();

    const CallPatterns* patterns_;
    Expect expect_;
    Attempt attempt_;
    ReplyDelta delta_;
    std::size_t calls_ = 0;
    bool has_content_ = false;
};

}  // namespace coild::model
