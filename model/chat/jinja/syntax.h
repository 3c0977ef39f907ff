// A template as a tree.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/chat/jinja/value.h"

namespace coild::model::jinja {

struct Node {
    /// The comment on each kind lists the node's children.
    enum class Kind {
        // Expressions.
        constant,   ///< None; it is `value`.
        variable,   ///< None; it is `name`.
        list,       ///< The items.
        tuple,      ///< The items.
        dict,       ///< Keys and values in turn.
        attribute,  ///< The object. The attribute is `value`.
        item,       ///< The object and the key.
        slice,      ///< The object, the start, the stop and the step.
        call,       ///< The function, then arguments.
        filter,     ///< The subject, then arguments. The filter is `name`.
        test,       ///< The subject, then arguments. The test is `name`.
        keyword,    ///< The value of the argument `name`.
        negation,   ///< What `not` applies to.
        logic,      ///< The two sides of `and` or `or`, which is `name`.
        binary,     ///< The two sides of the operator `name`.
        choice,     ///< The condition, the value if it holds, and the value if not.
        capture,    ///< A body, whose text is the value.
        // Statements.
        body,        ///< The statements.
        print,       ///< The expression.
        branch,      ///< Conditions and bodies in turn.
        loop,        ///< The target, the items, the condition, the body, and the body for no items.
        assignment,  ///< The target and the value.
        macro,       ///< The body, then a `keyword` with the default of each parameter.
        loop_break,
        loop_continue,
    };

    Kind kind = Kind::constant;
    int line = 0;
    int height = 1;
    std::string name;
    Value value;
    std::vector<Node> children;
};

/// Returns the body of a template in valid UTF-8. Throws std::runtime_error, with the line, at
/// syntax that is wrong or that coild does not implement.
Node parse(std::string_view source);

}  // namespace coild::model::jinja
