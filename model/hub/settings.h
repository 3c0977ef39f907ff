#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace coild::model {

/// Proxies are not here, because libcurl reads their variables itself.
struct HubSettings {
    std::filesystem::path cache;
    std::string endpoint = "https://huggingface.co";
    std::string token;
    bool offline = false;
    std::string ca_file;    ///< If empty, the system's certificates are used.
    std::string ca_folder;  ///< If empty, the system's certificates are used.
    std::chrono::milliseconds first_retry_delay{500};

    /// Reads the variables and the token file that Hugging Face's own tools read.
    static HubSettings from_environment();
};

}  // namespace coild::model
