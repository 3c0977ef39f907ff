#include "model/hub/cached_models.h"

#include <algorithm>
#include <map>
#include <set>

#include "model/architectures/architecture.h"
#include "model/gguf/gguf_parts.h"
#include "model/hub/cache.h"
#include "model/hub/hub.h"
#include "model/hub/names.h"
#include "model/io/error.h"
#include "model/io/file.h"
#include "model/loader/model.h"

namespace coild::model {
namespace {

namespace fs = std::filesystem;

constexpr const char* marks_folder = "coild-pulled";

/// Returns nothing for a folder that is missing or cannot be read.
std::vector<fs::path> entries_of(const fs::path& folder) {
    std::vector<fs::path> entries;
    std::error_code error;
    for (fs::directory_iterator at(folder, error), end; at != end; at.increment(error))
        entries.push_back(at->path());
    return entries;
}

std::vector<std::string> repositories_in(const fs::path& cache) {
    constexpr std::string_view prefix = "models--";
    std::vector<std::string> names;
    for (const fs::path& folder : entries_of(cache)) {
        std::string name = folder.filename();
        if (!name.starts_with(prefix)) continue;
        name.erase(0, prefix.size());
        if (const std::size_t at = name.find("--"); at != std::string::npos)
            name.replace(at, 2, "/");
        if (HubName(name).is_valid()) names.push_back(name);
    }
    return names;
}

/// Returns the marker file of a pulled model. It holds the model's path relative to snapshots/.
fs::path mark_of(const CachedModel& model) {
    std::string name = model.gguf.empty() ? "checkpoint" : model.gguf;
    std::ranges::replace(name, '/', ',');
    return model.snapshot.parent_path().parent_path() / marks_folder / name;
}

CachedModel model_at(const ModelCache& cache, const std::string& repository,
                     const std::string& place) {
    const std::size_t slash = place.find('/');
    return {.repository = repository,
            .snapshot = cache.snapshot(place.substr(0, slash)),
            .gguf = slash == std::string::npos ? "" : place.substr(slash + 1),
            .pulled = true};
}

void give_names(std::vector<CachedModel>& models) {
    std::map<std::string, std::vector<std::string>> files;
    for (const CachedModel& model : models) files[model.repository].push_back(model.gguf);
    for (CachedModel& model : models) {
        model.name = model.gguf.empty()
                         ? model.repository
                         : gguf_name(model.repository, model.gguf, files[model.repository]);
    }
}

bool has_served_checkpoint(const fs::path& snapshot) {
    try {
        if (!has_checkpoint(snapshot)) return false;
        find_architecture(JsonFile(snapshot / "config.json").root());
        return true;
    } catch (const std::runtime_error&) {
        return false;
    }
}

/// Removes the files from every snapshot, and their blobs unless another file has the same.
void remove_weights(const CachedModel& model) {
    const fs::path snapshots = model.snapshot.parent_path(),
                   blobs = snapshots.parent_path() / "blobs";
    std::set<fs::path> unused;
    for (const fs::path& snapshot : entries_of(snapshots)) {
        CachedModel version = model;
        version.snapshot = snapshot;
        for (const fs::path& file : version.weights()) {
            if (is_symlink(file)) unused.insert(read_symlink(file).filename());
            remove(file);
        }
    }
    for (const auto& entry : fs::recursive_directory_iterator(snapshots))
        if (entry.is_symlink()) unused.erase(read_symlink(entry).filename());
    for (const fs::path& blob : unused) remove(blobs / blob);
}

}  // namespace

std::vector<fs::path> CachedModel::weights() const {
    std::vector<fs::path> files;
    if (gguf.empty()) {
        files = entries_of(snapshot);
        std::erase_if(files,
                      [](const fs::path& file) { return file.extension() != ".safetensors"; });
    } else {
        for (const std::string& part : gguf_parts(gguf)) files.push_back(snapshot / part);
    }
    return files;
}

std::uint64_t CachedModel::bytes() const {
    std::uint64_t total = 0;
    for (const fs::path& file : weights()) total += exists(file) ? file_size(file) : 0;
    return total;
}

CachedModel pull_model(const std::string& name, const std::string& revision,
                       const Progress& progress, const HubSettings& settings) {
    const fs::path path = fetch_model(name, revision, progress, settings, Fetch::latest);
    open_model(path);  // This throws if the model cannot be served, so that it is not marked.
    const std::string repository = HubName(name).repository;
    const ModelCache cache(settings.cache, repository);
    const std::string place = path.lexically_relative(cache.folder() / "snapshots");
    const fs::path mark = mark_of(model_at(cache, repository, place));
    create_directories(mark.parent_path());
    File file(mark, File::Mode::append);
    file.clear();
    file.append(place);
    file.sync();
    for (const CachedModel& model : pulled_models(settings.cache))
        if (model.path() == path) return model;
    fail("{} was removed while it was pulled.", name);
}

std::vector<CachedModel> pulled_models(const fs::path& cache) {
    std::multimap<fs::file_time_type, CachedModel> by_time;
    for (const std::string& repository : repositories_in(cache)) {
        const ModelCache own(cache, repository);
        for (const fs::path& mark : entries_of(own.folder() / marks_folder)) {
            try {
                const std::string place = read_text_file(mark, 4096);
                const CachedModel model = model_at(own, repository, place);
                if (!place.empty() && exists(model.path()))
                    by_time.emplace(last_write_time(mark), model);
            } catch (const std::runtime_error&) {
                continue;  // It has just been removed, or is another user's.
            }
        }
    }
    std::vector<CachedModel> models;
    for (const auto& [time, model] : by_time) models.push_back(model);
    give_names(models);
    return models;
}

std::vector<CachedModel> cached_models(const fs::path& cache) {
    std::vector<CachedModel> models = pulled_models(cache);
    const auto add = [&](const CachedModel& model) {
        const auto is_same = [&](const CachedModel& other) {
            return other.repository == model.repository && other.gguf == model.gguf;
        };
        if (std::ranges::none_of(models, is_same)) models.push_back(model);
    };
    for (const std::string& repository : repositories_in(cache)) {
        for (const fs::path& snapshot :
             entries_of(ModelCache(cache, repository).folder() / "snapshots")) {
            if (!is_directory(snapshot)) continue;
            if (has_served_checkpoint(snapshot)) add({"", repository, snapshot});
            for (const std::string& file : complete_gguf_models(snapshot))
                add({"", repository, snapshot, file});
        }
    }
    give_names(models);
    std::ranges::sort(models, {}, &CachedModel::name);
    return models;
}

const CachedModel* find_model(std::span<const CachedModel> models, std::string_view name) {
    const HubName wanted(name);
    const CachedModel* found = nullptr;
    std::vector<std::string> choices;
    for (const CachedModel& model : models) {
        if (model.name == name) return &model;
        if (model.repository != wanted.repository || !picks(wanted.quant, model.gguf)) continue;
        found = &model;
        choices.push_back(model.name);
    }
    if (choices.size() > 1) fail_as_ambiguous(name, choices);
    return found;
}

void remove_model(const fs::path& cache, const std::string& name) {
    const HubName parsed(name);
    const fs::path folder = ModelCache(cache, parsed.repository).folder();
    const std::vector<CachedModel> models = cached_models(cache);
    const CachedModel* model = find_model(models, name);
    if (!parsed.is_valid() || !exists(folder) || (model == nullptr && !parsed.quant.empty()))
        fail("{} is not in {}. `coild list` shows what is.", printable(name), cache.string());
    if (model == nullptr ||
        (parsed.quant.empty() &&
         std::ranges::count(models, parsed.repository, &CachedModel::repository) == 1)) {
        remove_all(folder);
        return;
    }
    remove(mark_of(*model));
    remove_weights(*model);
    if (entries_of(folder / "blobs").empty() &&
        std::ranges::count(models, parsed.repository, &CachedModel::repository) == 1)
        remove_all(folder);
}

}  // namespace coild::model
