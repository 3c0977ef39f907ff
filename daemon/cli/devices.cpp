#include <fmt/core.h>

#include <iostream>

#include "daemon/cli/command.h"
#include "daemon/schema/json_writer.h"
#include "daemon/schema/types.h"
#include "pipe/device/discovery.h"

namespace coild::daemon {
namespace {

void print_devices(const std::vector<pipe::DeviceInfo>& devices) {
    for (std::size_t index = 0; index < devices.size(); ++index) {
        const pipe::DeviceInfo& device = devices[index];
        std::cout << fmt::format("{}: {}{}\n   {}, {} compute units, {} MiB; {} {}\n", index,
                                 device.name, device.is_default ? " (default)" : "", device.type,
                                 device.compute_units, device.memory_bytes >> 20, device.platform,
                                 device.driver);
    }
}

void print_devices_as_json(const std::vector<pipe::DeviceInfo>& devices) {
    JsonWriter json;
    json.open('[');
    for (std::size_t index = 0; index < devices.size(); ++index) {
        const pipe::DeviceInfo& device = devices[index];
        json.open('{').member("index", index).member("name", device.name);
        json.member("type", device.type).member("platform", device.platform);
        json.member("driver", device.driver).member("compute_units", device.compute_units);
        json.member("memory_bytes", device.memory_bytes).member("default", device.is_default);
        json.close('}');
    }
    std::cout << json.close(']').take() << '\n';
}

}  // namespace

Command devices_command() {
    const auto json = std::make_shared<bool>(false);
    return {.name = "devices",
            .help = "List the OpenCL devices",
            .options = {field("json", *json, types::boolean(), "Print the list as JSON")},
            .run = [json](const Invocation& /*invocation*/) {
                (*json ? print_devices_as_json : print_devices)(pipe::list_devices());
            }};
}

}  // namespace coild::daemon
