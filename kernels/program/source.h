#pragma once

#include <string_view>

namespace coild::kernels {

/// The OpenCL C of every kernel, in the shape for a CPU or for a GPU.
std::string_view cpu_source();
std::string_view gpu_source();

}  // namespace coild::kernels
