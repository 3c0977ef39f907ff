#include "pipe/program/program.h"

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include <spdlog/spdlog.h>

#include "kernels/program/source.h"

namespace coild::pipe {
namespace {

/// The registry of formats, as kernels/formats/panels.cl takes it.
std::string format_definitions() {
    std::string ids, floats, quantized;
    for (const model::Format& format : model::all_formats()) {
        if (format.panels == nullptr) continue;
        ids += fmt::format(", format_{} = {}", format.name, format.id());
        (format.is_quantized() ? quantized : floats) +=
            fmt::format(" X({}, {})", format.name, format.panels->bits);
    }
    return fmt::format(
        "enum {{ format_none = -1{} }};\n#define FLOAT_FORMATS(X){}\n#define "
        "QUANTIZED_FORMATS(X){}\n",
        ids, floats, quantized);
}

/// The plan's variants, as kernels/program/entry.cl takes them.
std::string variant_definitions(const Plan& plan) {
    std::string list;
    std::uint32_t max_head_width = 1;
    for (const Variant& variant : plan.variants) {
        list += fmt::format(" X({}, {}, {}, {}, {})", variant.name(),
                            kernel_name(variant.kernel_id), operand_count(variant.kernel_id),
                            variant.format != nullptr ? variant.format->name : "none",
                            variant.head_width);
        max_head_width = std::max(max_head_width, variant.head_width);
    }
    return fmt::format("#define VARIANTS(X){}\n#define MAX_HEAD_WIDTH {}\n", list, max_head_width);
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

ProgramSource::ProgramSource(const Plan& plan, const Layout& layout)
    : text(format_definitions() + variant_definitions(plan)),
      model_options(fmt::format("-DCONTEXT={} -DVOCABULARY={} -DTOKENS={} -DKV_F16={:d} -DTEAM={}",
                                layout.context, layout.vocabulary, layout.tokens, layout.kv_f16,
                                layout.team)),
      options(fmt::format("{} -DMATMUL_ROWS={} -DATTENTION_ROWS={} -DFUSE={:d} -w -cl-std={}",
                          model_options, layout.matmul_rows, layout.attention_rows, layout.fused,
                          layout.fused ? "CL3.0" : "CL1.2")) {
    text += layout.team == 1 ? kernels::cpu_source() : kernels::gpu_source();
    for (const auto& [name, value] : layout.tuning) options += fmt::format(" -D{}={}", name, value);
}

cl::Program build_program(const Device& device, const ProgramSource& source) {
    cl::Program program(device.context(), source.text);
    try {
        program.build(source.options.c_str());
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

std::optional<cl::Program> load_program(const Device& device, const ProgramSource& source,
                                        std::string_view binary) {
    try {
        cl::Program program(device.context(), {device.handle()}, {{binary.begin(), binary.end()}});
        program.build(source.options.c_str());
        return program;
    } catch (const cl::Error& error) {
        spdlog::warn("Compiling the kernels again, as the driver refuses the stored ones: {}.",
                     describe(error));
        return std::nullopt;
    }
}

}  // namespace coild::pipe
