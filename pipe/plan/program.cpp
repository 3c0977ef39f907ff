#include "pipe/plan/program.h"

#include <stdexcept>

#include <spdlog/fmt/fmt.h>

#include "kernels/source.h"

namespace coild::pipe {
namespace {

std::string source_for(const Layout& layout) {
    return std::string(layout.team == 1 ? kernels::cpu_source() : kernels::gpu_source());
}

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

}  // namespace

cl::Program build_program(const Device& device, const Layout& layout) {
    std::string options = fmt::format(
        "{} -DMATMUL_ROWS={} -DATTENTION_ROWS={} -DFUSE={:d} -w -cl-std={}", model_options(layout),
        layout.matmul_rows, layout.attention_rows, layout.fused, layout.fused ? "CL3.0" : "CL1.2");
    for (const auto& [name, value] : layout.tuning) options += fmt::format(" -D{}={}", name, value);

    cl::Program program(device.context(), source_for(layout));
    try {
        program.build(options.c_str());
    } catch (const cl::Error& error) {
        throw std::runtime_error(fmt::format(
            "The kernels did not compile for {}: {}.\n{}", device.name(), describe(error),
            program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device.handle())));
    }
    return program;
}

std::string program_identity(const Layout& layout) {
    return source_for(layout) + model_options(layout);
}

}  // namespace coild::pipe
