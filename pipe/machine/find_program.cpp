#include "pipe/machine/find_program.h"

#include "pipe/program/kernel_cache.h"

namespace coild::pipe {

cl::Program find_program(const Device& device, const Source& source, const Plan& plan,
                         const Layout& layout, const std::filesystem::path& cache_folder,
                         const model::Progress& progress) {
    const ProgramSource text(plan, layout);
    const Target target = make_target(device, text);
    const auto load = [&](const std::optional<std::string>& binary) {
        return binary ? load_program(device, text, *binary) : std::nullopt;
    };
    std::optional<cl::Program> stored = load(source.find_kernels(plan, target));
    if (!stored && !cache_folder.empty()) stored = load(read_cached_program(cache_folder, target));
    if (stored) return std::move(*stored);

    if (progress) progress("Compiling kernels", 0, 1);
    cl::Program program = build_program(device, text);
    // Asking for the binary also makes PoCL finish compiling here. It would otherwise do so at the
    // first launch, and hold up every model on the device.
    if (!cache_folder.empty())
        cache_program(cache_folder, target, [&] { return program_binary(program); });
    if (progress) progress("Compiling kernels", 1, 1);
    return program;
}

}  // namespace coild::pipe
