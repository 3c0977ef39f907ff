#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/hub/repository.h"
#include "model/io/progress.h"

namespace coild::model {

/// One model's part of the cache, in the layout that Hugging Face's own tools use:
///
///     models--OWNER--NAME/blobs/HASH              a file's content
///     models--OWNER--NAME/snapshots/COMMIT/FILE   a link to a blob
///     models--OWNER--NAME/refs/REVISION           the commit that a branch or a tag stands for
///     models--OWNER--NAME/.no_exist/COMMIT/FILE   empty: the commit has no such file
///     models--OWNER--NAME/coild-pulled/*          ours: each names a model that was pulled
///     .locks/models--OWNER--NAME/HASH.lock        held while that blob is written
class ModelCache {
public:
    ModelCache(const std::filesystem::path& root, std::string model);

    std::optional<std::string> commit_of(const std::string& revision) const;
    void remember(const std::string& revision, const std::string& commit) const;

    const std::filesystem::path& folder() const { return folder_; }
    std::filesystem::path snapshot(const std::string& commit) const;

    /// Puts a file in its commit's snapshot, where it appears only once it is whole and checked.
    void add(const RemoteFile& file, Repository& repository, const Progress& progress) const;

    /// Whether the hub has said that this commit has no such file.
    bool is_known_absent(const std::string& commit, const std::string& name) const;
    void remember_absent(const std::string& commit, const std::string& name) const;

private:
    std::filesystem::path absence_marker(const std::string& commit, const std::string& name) const;

    std::filesystem::path folder_;
    std::filesystem::path locks_;
};

/// Whether a snapshot has a config, a tokenizer and all of its safetensors weights.
bool has_checkpoint(const std::filesystem::path& snapshot);

/// The GGUF models of which a snapshot has every part, by their paths within it.
std::vector<std::string> complete_gguf_models(const std::filesystem::path& snapshot);

}  // namespace coild::model
