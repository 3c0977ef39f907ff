#include "pipe/program/program.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <stdexcept>

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "kernels/program/source.h"
#include "pipe/device/gpu_features.h"

namespace coild::pipe {
namespace {

/// The members of a Coding in kernels/formats/panels.cl.
std::string coding_members(const model::Coding& coding) {
    int zero = coding.level_offset(), largest = (1 << coding.bits) - 1;
    std::array<std::uint8_t, 16> table{};
    if (coding.table != nullptr) {
        const auto [lowest, highest] = std::ranges::minmax(*coding.table);
        // Levels that need a whole byte are raised by 128, as those of 8 bits are.
        zero = highest - lowest < 64 ? -lowest : 128;
        largest = highest + zero;
        std::ranges::transform(*coding.table, table.begin(),
                               [&](int level) { return level + zero; });
    }
    return fmt::format("{}, {:d}, {}, {}, {:d}, {}, {}, {:d}, {{{}}}", coding.bits,
                       coding.has_minimum, coding.factor_bits, coding.group_inputs,
                       coding.scale_is_exponent, zero, largest, coding.table != nullptr,
                       fmt::join(std::bit_cast<std::array<std::uint32_t, 4>>(table), ", "));
}

/// The registry of formats, as kernels/formats/panels.cl takes it. Each quantised one makes the
/// compiler slower, so those that the plan lacks are left out.
std::string format_definitions(const Plan& plan) {
    std::string ids, floats, quantized;
    for (const model::Format& format : model::all_formats()) {
        if (!format.panels) continue;
        ids += fmt::format(", format_{} = {}", format.name, format.id());
        if (!format.is_quantized())
            floats += fmt::format(" X({}, {})", format.name, format.panels.bits());
        else if (std::ranges::count(plan.variants, &format, &Variant::format) != 0)
            quantized += fmt::format(" X({}, ((Coding){{{}}}))", format.name,
                                     coding_members(*format.coding()));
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
    const auto name_of = [](const model::Format* format) {
        return format != nullptr ? format->name : "none";
    };
    for (const Variant& variant : plan.variants) {
        list += fmt::format(" X({}, {}, {}, {}, {}, {})", variant.name(),
                            kernel_name(variant.kernel_id), operand_count(variant.kernel_id),
                            name_of(variant.format), name_of(variant.second_format),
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

/// PoCL runs `ld` on each kernel that it compiles, and aborts the process if there is none.
void require_linker() {
    const char* path = std::getenv("PATH");
    std::istringstream folders(path != nullptr ? path : "");
    for (std::string folder; std::getline(folders, folder, ':');)
        if (::access((std::filesystem::path(folder) / "ld").c_str(), X_OK) == 0) return;
    throw std::runtime_error(
        "PoCL needs the linker `ld` to compile the kernels, and there is none on the PATH. Install "
        "binutils, or use a pack that was made for this machine.");
}

}  // namespace

ProgramSource::ProgramSource(const Plan& plan, const Layout& layout)
    : text(format_definitions(plan) + variant_definitions(plan)),
      options(fmt::format("-DVOCABULARY={} -DTOKENS={} -DKV_BITS={} -DTEAM={} -DMATMUL_ROWS={} "
                          "-DATTENTION_ROWS={} -DFUSE={:d} -w -cl-std={}",
                          layout.vocabulary, layout.tokens, static_cast<int>(layout.kv_type),
                          layout.team, layout.matmul_rows, layout.attention_rows, layout.fused,
                          layout.fused ? "CL3.0" : language_for(layout.tuning))) {
    text += layout.has_cpu_kernels() ? kernels::cpu_source() : kernels::gpu_source();
    const auto value_of = [&](const char* name) {
        return layout.tuning.contains(name) ? layout.tuning.at(name) : 0;
    };
    if (value_of("EXACT_DIVISION") != 0) options += " -cl-fp32-correctly-rounded-divide-sqrt";
    // With more registers, only one work-group would fit a multiprocessor.
    if (value_of("DOTS") == by_nvidia) options += " -cl-nv-maxrregcount=128";
    // With fewer, each lane would have only 64.
    if (value_of("MATRIX_UNIT") == by_intel) options += " -cl-intel-256-GRF-per-thread";
    for (const auto& [name, value] : layout.tuning) options += fmt::format(" -D{}={}", name, value);
}

cl::Program build_program(const Device& device, const ProgramSource& source) {
    if (device.is_pocl_cpu()) require_linker();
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

bool fits_work_groups(const Device& device, const cl::Program& program, const Plan& plan,
                      const Layout& layout) {
    const cl::Device& handle = device.handle();
    if (layout.has_cpu_kernels()) return true;
    return std::ranges::all_of(plan.variants, [&](const Variant& variant) {
        const cl::Kernel kernel(program, ("step_" + variant.name()).c_str());
        const auto lanes = kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(handle);
        const auto bytes = kernel.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(handle);
        const auto room = handle.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>();
        if (lanes >= layout.team && bytes <= room) return true;
        spdlog::warn(
            "Work-groups of {} are too large for {}: it may have {} lanes, and takes {} of {} "
            "bytes of local memory.",
            layout.team, variant.name(), lanes, bytes, room);
        return false;
    });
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
