// Finds tool calls in a model's output while it is being generated.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/chat/call_syntax.h"

namespace coild::model {

/// The fixed texts around a call. They are stored without white space, because it is ignored when
/// they are matched.
struct CallPatterns {
    CallPatterns(const CallSyntax& syntax, std::span<const std::string> names);

    /// Maps each way to begin a call, up to the brace that opens its arguments, to the tool's name.
    std::map<std::string, std::string> prefixes;
    std::string suffix;
    bool is_bare;  ///< A call is plain JSON with no marker, so it counts only before any content.
};

/// What one piece of output adds to a reply.
struct ReplyDelta {
    struct Call {
        std::size_t index;
        std::string name;  ///< It is empty if this continues an earlier delta's arguments.
        std::string arguments;
    };

    std::string content;
    std::vector<Call> calls;
};

/// Splits one reply into content and calls, in linear time. Text that may turn out to be a call is
/// held back until that is known. So the deltas add up to the same reply however the text is cut.
class CallReader {
public:
    enum class Expect {
        any_calls,
        first_call,  ///< Later ones are dropped.
        sure_call,   ///< A constraint guarantees one call, so its arguments can stream at once.
    };

    /// `patterns` must outlive this.
    CallReader(const CallPatterns& patterns, Expect expect)
        : patterns_(&patterns), expect_(expect) {}

    /// `text` must end on a character boundary. With `is_last`, an unfinished call becomes content.
    ReplyDelta read(std::string_view text, bool is_last);

    bool has_calls() const { return calls_ > 0; }

private:
    enum class Place { prefix, arguments, suffix };

    /// Text that has matched the start of a call so far.
    struct Attempt {
        Place place = Place::prefix;
        std::string text;     ///< All of it, with the white space before it.
        std::string matched;  ///< The part of the prefix or suffix that has matched.
        std::string name;
        std::string arguments;
        std::size_t suffix_at = std::string::npos;  ///< Where the suffix starts in `text`.
        std::size_t depth = 0;
        bool in_string = false;
        bool escaped = false;
    };

    void feed(char byte);

    /// Each returns false if the attempt has failed.
    bool take(char byte);
    bool match_prefix();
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
