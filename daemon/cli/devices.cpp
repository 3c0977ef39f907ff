#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "daemon/cli/command.h"
#include "daemon/schema/json.h"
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
    Json list = Json::array();
    for (const pipe::DeviceInfo& device : devices) {
        Json json;
        json["index"] = list.size();
        json["name"] = device.name;
        json["type"] = device.type;
        json["platform"] = device.platform;
        json["driver"] = device.driver;
        json["compute_units"] = device.compute_units;
        json["memory_bytes"] = device.memory_bytes;
        json["default"] = device.is_default;
        list.push_back(std::move(json));
    }
    std::cout << to_line(list) << '\n';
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
