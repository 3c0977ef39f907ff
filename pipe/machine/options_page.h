#pragma once

#include "kernels/abi/pages.h"
#include "pipe/api/task.h"

namespace coild::pipe {

/// Throws std::invalid_argument if the task would make a kernel leave its buffers.
void check_task(const Task& task, std::uint32_t context, std::uint32_t vocabulary);

/// The task must have passed check_task().
void write_options_page(const Task& task, kernels::OptionsPage& page);

}  // namespace coild::pipe
