#pragma once

#include <functional>
#include <vector>

#include "daemon/service/job_lanes.h"
#include "daemon/service/request.h"
#include "daemon/service/served_model.h"

namespace coild::daemon {

using MakeTask = std::function<pipe::Task(std::vector<Token> prompt)>;

std::vector<Token> encode_conversation(const model::Conversation& conversation, const Chat& chat,
                                       const JobLanes& jobs, RequestHandle& handle,
                                       const pipe::Yield& yield);

/// Tokenizes each of the request's prompts, or its conversation, and gives the tokens to
/// `make_task`. Throws RequestError, which says which prompt is at fault if there are several.
std::vector<pipe::Task> tasks_for_prompts(const PromptRequest& request, const ServedModel& model,
                                          const MakeTask& make_task, const JobLanes& jobs,
                                          RequestHandle& handle, const pipe::Yield& yield);

}  // namespace coild::daemon
