// What a chat template does with tools, learnt by rendering samples.
#pragma once

#include "model/chat/call_syntax.h"
#include "model/chat/chat_template.h"
#include "model/chat/sample_call.h"

namespace coild::model {

struct ToolSupport {
    /// How the tools get into the prompt.
    enum class Listing {
        variable,       ///< The template lists `tools`.
        system_member,  ///< It copies the system message's `tools`, as Phi-4-mini's does.
        instructions,   ///< It has no place for them, so coild writes them into a message.
    };

    Listing listing = Listing::instructions;
    CallSyntax syntax;
    ArgumentForm argument_form = ArgumentForm::object;
    bool takes_system_message = true;
    bool writes_calls = false;
    bool writes_results = false;
    bool needs_short_ids = false;
    bool needs_descriptions = false;
};

ToolSupport find_tool_support(const ChatTemplate& chat, const Model& model);

/// For templates that have no syntax, or one that coild cannot learn.
CallSyntax general_call_syntax();

}  // namespace coild::model
