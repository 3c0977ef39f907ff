#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/hub/http.h"
#include "model/hub/settings.h"
#include "model/io/file.h"
#include "model/io/progress.h"

namespace coild::model {

/// What the hub says about a file.
struct RemoteFile {
    std::string name;
    std::string commit;
    std::string hash;  ///< Its SHA-256 if it is kept in Git LFS, else its Git object id.
    std::uint64_t size = 0;
};

struct Listing {
    std::string commit;
    std::vector<std::string> files;
};

/// One model on the hub. A request is retried a few times after a transient failure.
class Repository {
public:
    /// `settings` and `progress` must outlive the repository.
    Repository(const HubSettings& settings, std::string model, const Progress& progress);

    /// Returns nothing if the model, the revision or the file does not exist.
    std::optional<RemoteFile> find(const std::string& revision, const std::string& name);

    /// It has no files if the model or the revision does not exist.
    Listing list(const std::string& revision);

    /// `partial` holds the start of the file, or nothing. This appends the rest.
    void download(const RemoteFile& file, File& partial);

    const std::string& hub() const { return http_.hub(); }

private:
    /// The headers in which the hub describes a file.
    struct Description {
        std::string commit;
        std::string hash;
        std::string size;
    };

    std::string url_of(const std::string& revision, const std::string& name) const;
    Listing list_once(const std::string& revision);
    HttpResponse follow(HttpRequest request, Description& description);
    RemoteFile checked_file(const std::string& name, Description description) const;
    void download_once(const RemoteFile& file, File& partial);
    void wait_or_give_up(int failures, const TransientError& error) const;
    [[noreturn]] void fail_status(const HttpResponse& response, const std::string& name) const;
    void report(const std::string& name, std::uint64_t done, std::uint64_t total) const;

    const HubSettings& settings_;
    std::string model_;
    const Progress& progress_;
    Http http_;
};

}  // namespace coild::model
