// The targets that read what an operator writes: the config, a file of keys and a model's name.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "daemon/app/config.h"
#include "model/hub/names.h"
#include "model/io/file.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/targets.h"

namespace coild::tests {
namespace {

void check_model_settings(const daemon::ModelSettings& settings) {
    expect(settings.model.find('\0') == std::string::npos, "a path has no zero byte");
    for (const auto& [name, path] : settings.adapters)
        expect(!name.empty() && !path.empty(), "an adapter has a name and a path");
    for (const double share : settings.engine.device_split)
        expect(share >= 0 && share < 1e6, "a device's share is in its range");
    expect(settings.engine.depth > 0 && settings.engine.max_tasks > 0, "an engine can run a task");
}

void check_keys_of(const std::string& text) {
    const daemon::Keys keys(text, "The file");
    expect(!keys.contain(""), "no key is empty");
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
        const std::string_view key = model::trimmed(line);
        expect(keys.contain(key) == (!key.empty() && !key.starts_with('#')),
               "each line is a key, unless it is blank or a comment");
    }
}

bool stays_in_folder(const std::filesystem::path& path) {
    return path.is_relative() && std::ranges::count(path, "..") == 0;
}

}  // namespace

/// A config file, and perhaps the part "keys". No path that it names is opened.
void fuzz_config(std::string_view input) {
    static const TemporaryFolder folder;
    const std::map<std::string, std::string> parts = texts_of(input);
    write_file(folder.path() / "coild.json", parts.at(""));
    daemon::Config config;
    daemon::load_config(config, folder.path() / "coild.json");
    for (const daemon::Address& address : config.listen)
        expect(address.is_unix() == address.host.empty() &&
                   address.path.size() <= daemon::Address::max_path_bytes,
               "an address is a path that fits a socket's, or a host");
    const std::vector<daemon::ModelSettings> models = daemon::configured_models(config);
    expect(models.size() >= config.models.size(), "every item of `models` is served");
    std::ranges::for_each(models, check_model_settings);
    if (parts.contains("keys")) check_keys_of(parts.at("keys"));
}

/// A model's name on the hub, and then a line for each file that the hub lists for it.
void fuzz_hub(std::string_view input) {
    std::istringstream lines{std::string(input)};
    std::string line;
    std::getline(lines, line);
    const model::HubName name(line);
    if (!name.is_valid()) throw std::runtime_error("The name is not one of the hub's.");
    expect(stays_in_folder(name.repository) && stays_in_folder(name.quant),
           "a name stays in the cache");

    std::set<std::string> files;
    while (std::getline(lines, line)) files.insert(line);
    const std::vector<std::string> models =
        model::gguf_models(std::vector(files.begin(), files.end()));
    for (const std::string& file : models) {
        expect(stays_in_folder(file), "a model's file stays in its snapshot");
        const model::HubName own(model::gguf_name(name.repository, file, models));
        expect(own.is_valid(), "a file's name can be asked for");
        expect(model::picked_files(own.quant, models) == std::vector{file},
               "a name picks its file alone");
    }
}

}  // namespace coild::tests
