#pragma once

#include <string_view>

namespace coild::kernels {

/// The OpenCL C of every kernel, in the family for CPUs or in that for GPUs. It compiles only
/// behind the definitions that pipe/program/program.cpp writes.
std::string_view cpu_source();
std::string_view gpu_source();

}  // namespace coild::kernels
