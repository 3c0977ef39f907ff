#include "pipe/pack/open.h"

#include <fstream>

#include "pipe/device/discovery.h"
#include "pipe/pack/pack.h"

namespace coild::pipe {

bool is_pack(const std::filesystem::path& path) {
    std::error_code missing;
    const auto status = std::filesystem::status(path, missing);
    if (path.extension() == ".pack") return !is_directory(status);
    if (!is_regular_file(status)) return false;
    std::string start(pack_magic.size(), '\0');
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
    return start == pack_magic;
}

// The three slow parts of a start do not depend on each other, so they run side by side.
model::Model open_pack(const std::filesystem::path& path, const EngineOptions& options,
                       WorkerPool& workers) {
    const auto pack = std::make_shared<const Pack>(path);
    auto opened = workers.start(
        [&] { return model::open_model(pack->name(), pack->files(), model::Checkpoint(pack)); });
    auto verified = workers.start([&] { pack->container().verify(workers); });
    find_device(options.device, options.threads);
    verified.get();
    return opened.get();
}

}  // namespace coild::pipe
