#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "model/chat/jinja/syntax.h"
#include "model/chat/jinja/value.h"

namespace coild::model::jinja {

using Variables = std::map<std::string, Value>;

inline constexpr std::uint64_t max_render_steps = 10'000'000;

/// Throws a Refusal if the template calls `raise_exception`, and std::runtime_error, with the line,
/// if it fails or passes a limit.
MarkedText render(const Node& body, Variables variables,
                  std::uint64_t max_steps = max_render_steps);

}  // namespace coild::model::jinja
