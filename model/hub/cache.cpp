#include "model/hub/cache.h"

#include <algorithm>
#include <thread>

#include "model/checkpoint/safetensors.h"
#include "model/gguf/gguf_parts.h"
#include "model/hub/hash.h"
#include "model/hub/names.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

// Waiting in steps gives `progress` the chance to abandon the wait.
File take_lock(const std::filesystem::path& path, const std::string& what,
               const Progress& progress) {
    create_directories(path.parent_path());
    File lock(path, File::Mode::append);
    while (!lock.try_lock()) {
        if (progress) progress("waiting for another download of " + what, 0, 0);
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    return lock;
}

void download_blob(const RemoteFile& file, const std::filesystem::path& blob,
                   Repository& repository) {
    create_directories(blob.parent_path());
    File partial(blob.string() + ".incomplete", File::Mode::append);
    if (partial.size() > file.size) partial.clear();

    const std::uint64_t missing = file.size - partial.size();
    const std::filesystem::space_info disk = space(blob.parent_path());
    if (disk.capacity > 0 && missing > disk.available) {  // Some file systems report no sizes.
        fail("{} needs {} more bytes but {} has room for {}. Make room, or set HF_HOME.", file.name,
             with_commas(missing), blob.parent_path().string(), with_commas(disk.available));
    }

    bool resumed = partial.size() > 0;
    repository.download(file, partial);
    while (!has_hash(partial, file.hash)) {
        // The damage may be in the part that an earlier run left, so start afresh once.
        if (!std::exchange(resumed, false)) {
            remove(partial.path());
            fail("{} arrived damaged from {}: its hash is not {}. Try again.", file.name,
                 repository.hub(), file.hash);
        }
        partial.clear();
        repository.download(file, partial);
    }
    partial.sync();
    rename(partial.path(), blob);
}

bool has_weights(const std::filesystem::path& snapshot) {
    if (exists(snapshot / safetensors_file)) return true;
    if (!exists(snapshot / safetensors_index_file)) return false;
    return std::ranges::all_of(read_safetensors_index(snapshot / safetensors_index_file),
                               [&](const auto& shard) { return exists(snapshot / shard.first); });
}

}  // namespace

bool has_checkpoint(const std::filesystem::path& snapshot) {
    return exists(snapshot / "config.json") && has_weights(snapshot) &&
           (exists(snapshot / "tokenizer.json") ||
            (exists(snapshot / "vocab.json") && exists(snapshot / "merges.txt")));
}

std::vector<std::string> complete_gguf_models(const std::filesystem::path& snapshot) {
    if (!exists(snapshot)) return {};
    std::vector<std::string> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(snapshot))
        files.push_back(entry.path().lexically_relative(snapshot));
    std::vector<std::string> models = gguf_models(files);
    std::erase_if(models, [&](const std::string& model) {
        const auto is_there = [&](const std::string& part) { return exists(snapshot / part); };
        return !std::ranges::all_of(gguf_parts(model), is_there);
    });
    return models;
}

ModelCache::ModelCache(const std::filesystem::path& root, std::string model) {
    if (const std::size_t slash = model.find('/'); slash != std::string::npos) {
        model.replace(slash, 1, "--");
    }
    folder_ = root / ("models--" + model);
    locks_ = root / ".locks" / folder_.filename();
}

std::optional<std::string> ModelCache::commit_of(const std::string& revision) const {
    if (is_git_id(revision)) return revision;
    const std::filesystem::path ref = folder_ / "refs" / revision;
    if (!is_regular_file(ref)) return std::nullopt;
    const std::string commit(trimmed(read_text_file(ref, 4096)));
    return is_git_id(commit) ? std::optional(commit) : std::nullopt;
}

void ModelCache::remember(const std::string& revision, const std::string& commit) const {
    if (commit_of(revision) == commit) return;
    const File lock = take_lock(locks_ / "refs.lock", revision, {});
    // Other tools read every file under refs/ as a revision, so the new file is written outside.
    File temporary(folder_ / "ref.incomplete", File::Mode::append);
    temporary.clear();
    temporary.append(commit);
    temporary.sync();
    const std::filesystem::path ref = folder_ / "refs" / revision;
    create_directories(ref.parent_path());
    rename(temporary.path(), ref);
}

std::filesystem::path ModelCache::snapshot(const std::string& commit) const {
    return folder_ / "snapshots" / commit;
}

void ModelCache::add(const RemoteFile& file, Repository& repository,
                     const Progress& progress) const {
    const File lock = take_lock(locks_ / (file.hash + ".lock"), file.name, progress);
    remove(absence_marker(file.commit, file.name));
    const std::filesystem::path link = snapshot(file.commit) / file.name;
    if (exists(link)) return;

    // A user who deletes a damaged file from a snapshot deletes only the link, so a blob that is
    // already here is checked before it is linked again.
    const std::filesystem::path blob = folder_ / "blobs" / file.hash;
    if (!exists(blob) || !has_hash(File(blob), file.hash)) download_blob(file, blob, repository);

    if (exists(link)) return;  // The link was dangling, and now has its blob again.
    create_directories(link.parent_path());
    remove(link);
    std::error_code no_links_here;
    create_symlink(blob.lexically_relative(link.parent_path()), link, no_links_here);
    if (no_links_here) rename(blob, link);
}

bool ModelCache::is_known_absent(const std::string& commit, const std::string& name) const {
    return exists(absence_marker(commit, name));
}

void ModelCache::remember_absent(const std::string& commit, const std::string& name) const {
    const std::filesystem::path marker = absence_marker(commit, name);
    create_directories(marker.parent_path());
    const File created(marker, File::Mode::append);
}

std::filesystem::path ModelCache::absence_marker(const std::string& commit,
                                                 const std::string& name) const {
    return folder_ / ".no_exist" / commit / name;
}

}  // namespace coild::model
