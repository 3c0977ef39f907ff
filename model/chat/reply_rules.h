// What one request expects of its replies. The same rules make the automaton and read the output.
#pragma once

#include <string>
#include <vector>

#include "model/chat/call_syntax.h"
#include "model/chat/thought_syntax.h"

namespace coild::model {

struct Tool {
    std::string name;
    std::string schema;  ///< Of its arguments.
    bool strict = false;
};

struct CallRules {
    enum class Mode {
        loose,     ///< The model is free, and any form of call is read.
        enforced,  ///< Once a call has begun, the automaton holds it to `syntax` and to its schema.
        required,  ///< The answer is one such call.
    };

    std::vector<Tool> tools;  ///< Those that may be called. With none, nothing is a call.
    Mode mode = Mode::loose;
    bool parallel = true;
    CallSyntax syntax;
    std::vector<CallSyntax::Opening> openings;
};

struct ReplyRules {
    /// Where the prompt leaves the model.
    enum class Start {
        open,      ///< It may think first.
        thought,   ///< Just after the opening of a thought.
        thinking,  ///< In the middle of one.
        answer,    ///< It is past any thought.
    };

    Start start = Start::answer;
    /// The syntaxes of reasoning to recognise. If the prompt has opened a thought, its syntax is
    /// the first.
    std::vector<ThoughtSyntax> thoughts;
    bool has_constrained_content = false;  ///< If so, the content is taken as it is.
    CallRules calls;
    bool has_answer_tags = false;  ///< Whether `answer_open` and `answer_close` are markup.
};

}  // namespace coild::model
