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
    int max_attempts = 4;  ///< For a request that keeps failing without progress.
    std::chrono::seconds connect_timeout{30};
    std::chrono::seconds stall_timeout{60};  ///< How long a server may send nothing.

    /// Reads the variables and the token file that Hugging Face's own tools read. The token may
    /// also be the systemd credential `hf-token`.
    static HubSettings from_environment();
};

}  // namespace coild::model
