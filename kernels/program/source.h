#pragma once

#include <string_view>

namespace coild::kernels {

/// The OpenCL C of every kernel, in the family for CPUs or in that for GPUs. It compiles only
/// behind the definitions that pipe/program/program.cpp writes.
std::string_view cpu_source();
std::string_view gpu_source();

/// The kernels that check a GPU's own instructions, and those that measure a device's limits.
std::string_view features_source();
std::string_view limits_source();

}  // namespace coild::kernels
