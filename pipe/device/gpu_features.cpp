#include "pipe/device/gpu_features.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <vector>

#include "kernels/program/source.h"

namespace coild::pipe {
namespace {

constexpr std::array source_names{"portable", "Khronos's", "NVIDIA's", "AMD's", "Intel's"};

struct Candidate {
    const char* feature;
    FeatureSource source;
};

GpuFeatures portable_features() {
    return {{"SHUFFLES", portable}, {"DOTS", portable}, {"MATRIX_UNIT", portable}};
}

/// The versions that the device's extensions suggest, best first. Each must still pass its check.
std::vector<Candidate> candidates_for(const cl::Device& device) {
    const std::string extensions = " " + device.getInfo<CL_DEVICE_EXTENSIONS>() + " ";
    const auto has = [&](const std::string& name) {
        return extensions.find(" " + name + " ") != std::string::npos;
    };
    std::vector<Candidate> candidates;
    if (has("cl_nv_device_attribute_query")) {
        constexpr cl_device_info compute_capability_major = 0x4000;
        cl_uint generation = 0;
        device.getInfo(compute_capability_major, &generation);
        candidates.push_back({"SHUFFLES", by_nvidia});
        if (generation >= 6) candidates.push_back({"DOTS", by_nvidia});
        if (generation >= 8) candidates.push_back({"MATRIX_UNIT", by_nvidia});
    }
    if (has("cl_amd_device_attribute_query") &&
        device.getInfo<CL_DEVICE_NAME>().starts_with("gfx")) {
        candidates.insert(candidates.end(), {{"SHUFFLES", by_amd}, {"DOTS", by_amd}});
        if (device.getInfo<CL_DEVICE_NAME>().starts_with("gfx11"))
            candidates.push_back({"MATRIX_UNIT", by_amd});
    }
    if (has("cl_intel_subgroup_matrix_multiply_accumulate"))
        candidates.push_back({"MATRIX_UNIT", by_intel});
    if (has("cl_khr_subgroup_shuffle")) candidates.push_back({"SHUFFLES", by_khronos});
    if (has("cl_khr_integer_dot_product")) candidates.push_back({"DOTS", by_khronos});
    if (has("cl_intel_device_attribute_query") &&
        (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) == 0)
        candidates.push_back({"DOTS", by_intel});
    return candidates;
}

/// Why the candidate cannot be used, or empty if it can.
std::string fault_of(const cl::CommandQueue& queue, std::uint32_t lanes,
                     const Candidate& candidate) {
    const cl::Context context = queue.getInfo<CL_QUEUE_CONTEXT>();
    cl::Program program(context, "#define FLOAT_FORMATS(X)\n#define QUANTIZED_FORMATS(X)\n" +
                                     std::string(kernels::features_source()));
    GpuFeatures only = portable_features();
    only[candidate.feature] = candidate.source;
    std::string options =
        fmt::format("-w -cl-std={} -DTEAM={} -DMAX_HEAD_WIDTH=16 -DKV_BITS=32 -DEXACT_DIVISION=1",
                    language_for(only), lanes);
    for (const auto& [name, source] : only) options += fmt::format(" -D{}={}", name, source);
    try {
        program.build(options.c_str());
        std::vector<cl_uint> faults(lanes, 1);
        const cl::Buffer buffer(context, CL_MEM_COPY_HOST_PTR, lanes * sizeof(cl_uint),
                                faults.data());
        cl::Kernel kernel(program,
                          only["MATRIX_UNIT"] != portable ? "check_matrix_unit" : "check_lanes");
        kernel.setArg(0, buffer);
        queue.enqueueNDRangeKernel(kernel, cl::NullRange, lanes, lanes);
        queue.enqueueReadBuffer(buffer, CL_TRUE, 0, lanes * sizeof(cl_uint), faults.data());
        return std::ranges::max(faults) == 0 ? "" : "it gives other results than the portable code";
    } catch (const cl::Error& error) {
        spdlog::debug("{}",
                      program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(queue.getInfo<CL_QUEUE_DEVICE>()));
        return describe(error);
    }
}

}  // namespace

GpuFeatures check_gpu_features(const cl::CommandQueue& queue, std::uint32_t lanes) {
    const cl::Device device = queue.getInfo<CL_QUEUE_DEVICE>();
    GpuFeatures features = portable_features();
    for (const Candidate& candidate : candidates_for(device)) {
        if (features[candidate.feature] != portable) continue;
        if (const std::string fault = fault_of(queue, lanes, candidate); fault.empty()) {
            features[candidate.feature] = candidate.source;
        } else {
            spdlog::warn("Leaving out {} version of {} on {}: {}.",
                         source_names.at(candidate.source), candidate.feature,
                         device.getInfo<CL_DEVICE_NAME>(), fault);
        }
    }
    return features;
}

const char* language_for(const std::map<std::string, int>& defines) {
    const auto is = [&](const char* name, FeatureSource source) {
        return defines.contains(name) && defines.at(name) == source;
    };
    return is("SHUFFLES", by_khronos) || is("DOTS", by_khronos) ? "CL3.0" : "CL1.2";
}

std::string describe_features(const GpuFeatures& features) {
    const auto whose = [&](const char* name) { return source_names.at(features.at(name)); };
    return fmt::format("{} shuffles, {} dot products, {} matrix unit", whose("SHUFFLES"),
                       whose("DOTS"),
                       features.at("MATRIX_UNIT") == portable ? "no" : whose("MATRIX_UNIT"));
}

}  // namespace coild::pipe
