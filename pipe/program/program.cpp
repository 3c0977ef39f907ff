#include "pipe/program/program.h"

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include <spdlog/spdlog.h>

#include "kernels/program/source.h"

namespace coild::pipe {
namespace {

std::string model_options(const Layout& layout) {
    const model::Shape& shape = layout.shape;
    return fmt::format(
        "-DWIDTH={} -DHEADS={} -DKV_HEADS={} -DHEAD_WIDTH={} -DCONTEXT={} -DVOCABULARY={} "
        "-DTOKENS={} -DCOIL_FORMAT=format_{} -DHEAD_FORMAT=format_{} -DKV_F16={:d} -DTEAM={} "
        "-DRMS_NORM={:d}",
        shape.width, shape.heads, shape.kv_heads, shape.head_width, shape.context, shape.vocabulary,
        layout.tokens, layout.weights.coil.name, layout.weights.head.name, layout.kv_f16,
        layout.team, shape.rms_norm);
}

/// PoCL's log does not say that it could not write its files.
std::string lack_of_room() {
    constexpr std::uintmax_t least_bytes = 1 << 20;
    const char* folder = std::getenv("POCL_CACHE_DIR");
    std::error_code error;
    const auto disk = std::filesystem::space(folder != nullptr ? folder : "", error);
    if (error || disk.capacity == 0 || disk.available >= least_bytes) return "";
    return fmt::format(" The disk with {} is full. Make room and try again.", folder);
}

}  // namespace

std::string_view program_source(const Layout& layout) {
    return layout.team == 1 ? kernels::cpu_source() : kernels::gpu_source();
}

std::string program_options(const Layout& layout) {
    std::string options = fmt::format(
        "{} -DMATMUL_ROWS={} -DATTENTION_ROWS={} -DFUSE={:d} -w -cl-std={}", model_options(layout),
        layout.matmul_rows, layout.attention_rows, layout.fused, layout.fused ? "CL3.0" : "CL1.2");
    for (const auto& [name, value] : layout.tuning) options += fmt::format(" -D{}={}", name, value);
    return options;
}

std::string program_identity(const Layout& layout) {
    return std::string(program_source(layout)) + model_options(layout);
}

cl::Program build_program(const Device& device, const Layout& layout) {
    cl::Program program(device.context(), std::string(program_source(layout)));
    try {
        program.build(program_options(layout).c_str());
    } catch (const cl::Error& error) {
        throw std::runtime_error(fmt::format(
            "The kernels did not compile for {}: {}.{}\n{}", device.name(), describe(error),
            lack_of_room(), program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device.handle())));
    }
    return program;
}

std::string program_binary(const cl::Program& program) {
    const std::vector<unsigned char> binary = program.getInfo<CL_PROGRAM_BINARIES>().at(0);
    return {binary.begin(), binary.end()};
}

std::optional<cl::Program> load_program(const Device& device, const Layout& layout,
                                        std::string_view binary) {
    try {
        cl::Program program(device.context(), {device.handle()}, {{binary.begin(), binary.end()}});
        program.build(program_options(layout).c_str());
        return program;
    } catch (const cl::Error& error) {
        spdlog::warn("Compiling the kernels again, as the driver refuses the stored ones: {}.",
                     describe(error));
        return std::nullopt;
    }
}

}  // namespace coild::pipe
