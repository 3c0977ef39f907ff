#include "pipe/program/target.h"

#include <sys/auxv.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <array>
#include <cstdlib>
#include <sstream>

#include <nlohmann/json.hpp>

#include "model/io/error.h"
#include "pipe/plan/digest.h"

namespace coild::pipe {
namespace {

constexpr std::array<std::pair<const char*, std::string Target::*>, 6> target_members{
    {{"platform", &Target::platform},
     {"device", &Target::device},
     {"driver", &Target::driver},
     {"cpu_features", &Target::cpu_features},
     {"source", &Target::source},
     {"options", &Target::options}}};

/// The CPU's feature flags. The driver's name for the CPU is not enough: it gives one name to all
/// CPUs that it does not know, and a hypervisor may hide some features.
std::string host_cpu_features() {
#ifdef __x86_64__
    const auto leaf = [](unsigned number, unsigned part) {
        std::array<unsigned, 4> words{};
        __get_cpuid_count(number, part, &words[0], &words[1], &words[2], &words[3]);
        return words;
    };
    const auto basic = leaf(1, 0), extended = leaf(7, 0);
    // The other bits of this word are about mitigations, which change with the microcode.
    constexpr unsigned vector_and_tile_bits = 0x03c0010c;
    unsigned enabled_state = 0;
    if ((basic[2] & bit_OSXSAVE) != 0) asm("xgetbv" : "=a"(enabled_state) : "c"(0) : "edx");
    return fmt::format("x86-64 {:08x} {:08x} {:08x} {:08x} {:08x} {:08x} {:08x} {:08x}", basic[2],
                       basic[3], extended[1], extended[2], extended[3] & vector_and_tile_bits,
                       leaf(7, 1)[0], leaf(0x80000001, 0)[2], enabled_state);
#else
    return fmt::format("hwcap {:x} {:x}", getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
#endif
}

/// The variables that change what PoCL's compiler makes.
std::string driver_settings() {
    std::string settings;
    for (const char* name : {"POCL_KERNELLIB_NAME", "POCL_LLVM_CPU_NAME", "POCL_EXTRA_BUILD_FLAGS",
                             "POCL_WORK_GROUP_METHOD", "POCL_WORK_GROUP_SPECIALIZATION"}) {
        if (const char* value = std::getenv(name)) settings += fmt::format(" {}={}", name, value);
    }
    return settings;
}

std::string options_not_in(const std::string& options, const std::string& others) {
    const std::string padded = " " + others + " ";
    std::istringstream words(options);
    std::string missing;
    for (std::string word; words >> word;) {
        if (padded.find(fmt::format(" {} ", word)) == std::string::npos)
            missing.append(missing.empty() ? "" : " ").append(word);
    }
    return missing.empty() ? "the defaults" : model::printable(missing);
}

}  // namespace

Target make_target(const Device& device, const ProgramSource& source) {
    const cl::Device& handle = device.handle();
    const cl::Platform platform(handle.getInfo<CL_DEVICE_PLATFORM>());
    return {platform.getInfo<CL_PLATFORM_NAME>() + ", " + platform.getInfo<CL_PLATFORM_VERSION>(),
            device.name() + ", " + handle.getInfo<CL_DEVICE_VERSION>(),
            handle.getInfo<CL_DRIVER_VERSION>() + driver_settings(),
            device.is_cpu() ? host_cpu_features() : "",
            digest(source.text),
            source.options};
}

std::string target_json(const Target& target) {
    nlohmann::json object;
    for (const auto& [name, member] : target_members) object[name] = target.*member;
    return object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Target read_target(model::JsonValue object) {
    Target target;
    for (const auto& [name, member] : target_members)
        if (object[name].is_text()) target.*member = object[name].text();
    if (object.members().size() != target_members.size()) target.source.clear();
    return target;
}

std::string target_mismatch(const Target& theirs, const Target& ours) {
    const std::array<std::pair<const char*, std::string Target::*>, 4> hardware{
        {{"platform", &Target::platform},
         {"device", &Target::device},
         {"driver", &Target::driver},
         {"CPU features", &Target::cpu_features}}};
    for (const auto& [name, member] : hardware) {
        if (theirs.*member == ours.*member) continue;
        return fmt::format(R"(its kernels were compiled for the {} "{}", not "{}")", name,
                           model::printable(theirs.*member), model::printable(ours.*member));
    }
    if (theirs.source != ours.source) return "its kernels are those of another version of coild";
    if (theirs.options == ours.options) return {};
    return fmt::format("its kernels were compiled with {}, and this start needs {}",
                       options_not_in(theirs.options, ours.options),
                       options_not_in(ours.options, theirs.options));
}

}  // namespace coild::pipe
