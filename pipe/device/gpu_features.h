// The instructions that the GPU kernels use beyond OpenCL 1.2's: shuffles, packed dot products and
// int8 matrix products.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "pipe/device/opencl.h"

namespace coild::pipe {

/// What a GPU's compiler offers beyond OpenCL 1.2, as the defines of kernels/lib/vendors.cl.
using GpuFeatures = std::map<std::string, int>;

/// Whose version of a feature the kernels take, as in kernels/lib/vendors.cl.
enum FeatureSource { portable, by_khronos, by_nvidia, by_amd, by_intel };

/// Builds and runs kernels/program/features.cl for each version that the device might have, and
/// keeps the first of each feature that equals the portable code. One that fails costs a warning.
GpuFeatures check_gpu_features(const cl::CommandQueue& queue, std::uint32_t lanes);

/// The version of OpenCL C that these defines need.
const char* language_for(const std::map<std::string, int>& defines);

/// Such as "NVIDIA's shuffles, portable dot products, no matrix unit".
std::string describe_features(const GpuFeatures& features);

}  // namespace coild::pipe
