#include "pipe/device/discovery.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <mutex>
#include <stdexcept>

#include <fmt/format.h>
#include <boost/algorithm/string.hpp>

#include "pipe/device/opencl.h"
#include "pipe/device/quota.h"

namespace coild::pipe {
namespace {

/// The drivers for CPUs read their settings from the environment, once.
void configure_drivers(std::uint32_t threads) {
    const std::string count = std::to_string(threads != 0 ? threads : usable_cpus());
    const int overwrite = threads != 0 ? 1 : 0;
    setenv("POCL_MAX_PTHREAD_COUNT", count.c_str(), overwrite);
    setenv("POCL_CPU_MAX_CU_COUNT", count.c_str(), overwrite);  // Its name since PoCL 4.
    setenv("DPCPP_CPU_NUM_CUS", count.c_str(), overwrite);      // Intel's.
    // Otherwise PoCL compiles a kernel once more at its first launch, under a lock that every other
    // launch needs. That code is no faster, as our kernels fix their work-groups' size.
    setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);
    setenv("POCL_SIGFPE_HANDLER", "0", 0);  // Its handler would hide divisions by zero on the host.
}

std::vector<cl::Device> all_devices(std::uint32_t threads) {
    static std::once_flag configured;
    std::call_once(configured, configure_drivers, threads);

    std::vector<cl::Platform> platforms;
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(0, nullptr, &platform_count) == CL_SUCCESS && platform_count != 0)
        cl::Platform::get(&platforms);
    std::vector<cl::Device> all;
    for (const cl::Platform& platform : platforms) {
        std::vector<cl::Device> devices;
        try {
            platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
        } catch (const cl::Error&) {
            continue;  // A driver whose hardware is absent must not hide the others.
        }
        all.insert(all.end(), devices.begin(), devices.end());
    }
    if (all.empty()) {
        throw std::runtime_error(
            std::string(platforms.empty() ? "No OpenCL platform was found."
                                          : "No OpenCL platform has a device.") +
            " Install a driver: pocl-opencl-icd for a CPU, or your GPU's (nvidia-opencl-icd, "
            "intel-opencl-icd, mesa-opencl-icd).");
    }
    return all;
}

std::string type_name(const cl::Device& device) {
    const cl_device_type type = device.getInfo<CL_DEVICE_TYPE>();
    if ((type & CL_DEVICE_TYPE_CPU) != 0) return "cpu";
    return (type & CL_DEVICE_TYPE_GPU) != 0 ? "gpu" : "accelerator";
}

const cl::Device& default_device(const std::vector<cl::Device>& devices) {
    return *std::ranges::max_element(devices, {}, [](const cl::Device& device) {
        const bool gpu = type_name(device) == "gpu";
        const bool discrete = gpu && device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() == CL_FALSE;
        return std::pair(gpu, discrete ? device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>() : 0);
    });
}

std::vector<cl::Device> matches_of(const std::vector<cl::Device>& devices,
                                   const std::string& text) {
    // One or two digits are an index; more, like 4090, are part of a name.
    const bool is_index = text.size() <= 2 && text.find_first_not_of("0123456789") == text.npos;
    std::vector<cl::Device> matches;
    for (std::size_t i = 0; i < devices.size(); i++) {
        if (is_index ? text == std::to_string(i)
                     : boost::algorithm::iequals(text, type_name(devices[i])) ||
                           boost::algorithm::icontains(devices[i].getInfo<CL_DEVICE_NAME>(), text))
            matches.push_back(devices[i]);
    }
    return matches;
}

std::string list_of(const std::vector<cl::Device>& devices) {
    std::string list;
    for (std::size_t i = 0; i < devices.size(); i++) {
        list += fmt::format("{}{} ({}, {})", i == 0 ? "" : ", ", i, type_name(devices[i]),
                            devices[i].getInfo<CL_DEVICE_NAME>());
    }
    return list;
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
    const std::vector<cl::Device> devices = all_devices(0);
    std::vector<DeviceInfo> infos;
    infos.reserve(devices.size());
    for (const cl::Device& device : devices) {
        infos.push_back(
            {cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>()).getInfo<CL_PLATFORM_NAME>(),
             device.getInfo<CL_DEVICE_NAME>(), type_name(device),
             device.getInfo<CL_DRIVER_VERSION>(), device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(),
             device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>(), &device == &default_device(devices)});
    }
    return infos;
}

std::vector<cl::Device> find_devices(const std::string& wanted, std::uint32_t threads) {
    const std::vector<cl::Device> devices = all_devices(threads);
    if (wanted.empty()) return {default_device(devices)};
    // A name may have a comma of its own.
    if (const auto whole = matches_of(devices, wanted); !whole.empty()) return {whole.front()};

    std::vector<std::string> items;
    boost::algorithm::split(items, wanted, [](char c) { return c == ','; });
    if (items.size() > max_devices)
        throw std::invalid_argument(
            fmt::format("--device lists more than {} devices.", max_devices));
    std::vector<cl::Device> chosen;
    for (const std::string& item : items) {
        const std::vector<cl::Device> matches =
            matches_of(devices, boost::algorithm::trim_copy(item));
        if (matches.empty()) {
            throw std::invalid_argument(fmt::format(
                "--device \"{}\" matches no device. There are: {}.", item, list_of(devices)));
        }
        chosen.push_back(std::ranges::min(matches, {}, [&](const cl::Device& match) {
            return std::ranges::count(chosen, match(), [](const cl::Device& one) { return one(); });
        }));
    }
    return chosen;
}

}  // namespace coild::pipe
