#include "model/hub/hub.h"

#include <unistd.h>

#include <functional>

#include "model/architectures/architecture.h"
#include "model/checkpoint/model_files.h"
#include "model/checkpoint/safetensors.h"
#include "model/gguf/gguf_model.h"
#include "model/gguf/gguf_parts.h"
#include "model/hub/cache.h"
#include "model/hub/names.h"
#include "model/hub/repository.h"
#include "model/io/error.h"
#include "model/tokenizer/tokenizer.h"

namespace coild::model {
namespace {

/// Returns the GGUF file that the name picks, if any. Throws if it picks several.
std::optional<std::string> pick_gguf(const HubName& name, std::span<const std::string> models) {
    const std::vector<std::string> files = picked_files(name.quant, models);
    std::vector<std::string> names;
    names.reserve(files.size());
    for (const std::string& file : files) names.push_back(gguf_name(name.repository, file, models));
    if (files.size() > 1)
        fail_as_ambiguous(name.repository + (name.quant.empty() ? "" : ":") + name.quant, names);
    return files.empty() ? std::nullopt : std::optional(files.front());
}

/// Downloads files from one commit, since a branch may move meanwhile.
struct Download {
    const std::string& model;
    const ModelCache& cache;
    Repository& repository;
    const Progress& progress;
    std::string commit;

    std::filesystem::path snapshot() const { return cache.snapshot(commit); }

    /// Returns false if the repository has no such file.
    bool fetch(const std::string& name) const {
        if (exists(snapshot() / name)) return true;
        const bool holds_weights = name.ends_with(".safetensors") || name.ends_with(".gguf");
        const std::optional<RemoteFile> file = repository.find(commit, name);
        if (!file) {
            if (!holds_weights) cache.remember_absent(commit, name);
            return false;
        }
        if (file->commit != commit) {
            fail("{} answered for commit {} of {} when asked for {}. Try again.", repository.hub(),
                 file->commit, model, commit);
        }
        if (!holds_weights && file->size > model_file_limits.max_bytes) {
            fail("{} of {} has {} bytes; the limit is {}.", name, model, with_commas(file->size),
                 with_commas(model_file_limits.max_bytes));
        }
        cache.add(*file, repository, progress);
        return true;
    }
};

/// Is given the name of a file, and returns whether the model has it.
using VisitFile = std::function<bool(const char* name)>;

void visit_config_files(const VisitFile& visit) {
    for (const char* name : optional_files) visit(name);
    if (visit(embedding_files.front())) {
        for (const char* name : embedding_files) visit(name);
    }
    visit("config.json");
}

void visit_tokenizer_files(const VisitFile& visit) {
    if (visit("tokenizer.json")) return;
    for (const char* name : vocab_files) visit(name);
}

/// Another tool may have cached only the files that it needs, and left out a chat template or
/// generation_config.json. This asks the hub for each such file that is not known to be absent. The
/// model can be served without them, so it gives up quickly and quietly if the hub is out of reach.
void add_missing_optional_files(const std::string& model, const ModelCache& cache,
                                const std::string& commit, const Progress& progress,
                                HubSettings settings) {
    if (::access(cache.folder().c_str(), W_OK) != 0) return;
    settings.max_attempts = 1;
    settings.connect_timeout = settings.stall_timeout = std::chrono::seconds(5);
    std::optional<Repository> repository;
    const auto fetch = [&](const char* name) {
        if (exists(cache.snapshot(commit) / name)) return true;
        if (cache.is_known_absent(commit, name)) return false;
        // A hub that has lost the whole commit would also answer 404 for the files that it had.
        if (!repository &&
            !repository.emplace(settings, model, progress).find(commit, "config.json"))
            fail("The hub has no commit {} of {}.", commit, model);
        return Download{model, cache, *repository, progress, commit}.fetch(name);
    };
    try {
        visit_config_files(fetch);
        visit_tokenizer_files(fetch);
    } catch (const std::runtime_error&) {
        return;  // The next start tries again.
    }
}

std::optional<std::filesystem::path> find_cached(const HubName& name, const std::string& revision,
                                                 const Progress& progress,
                                                 const HubSettings& settings, bool may_download) {
    const ModelCache cache(settings.cache, name.repository);
    const auto commit = cache.commit_of(revision);
    if (!commit) return std::nullopt;
    const std::filesystem::path snapshot = cache.snapshot(*commit);
    if (name.quant.empty() && has_checkpoint(snapshot)) {
        if (may_download)
            add_missing_optional_files(name.repository, cache, *commit, progress, settings);
        return snapshot;
    }
    const auto file = pick_gguf(name, complete_gguf_models(snapshot));
    return file ? std::optional(snapshot / *file) : std::nullopt;
}

// Optional files come before required ones, so a snapshot that was interrupted never looks
// complete. The weights come last, so a model that coild would refuse costs no large download.
std::filesystem::path download_checkpoint(const Download& download) {
    const auto fetch = [&](const std::string& name) { return download.fetch(name); };
    std::filesystem::path snapshot = download.snapshot();
    visit_config_files(fetch);
    const JsonFile config_file(snapshot / "config.json");
    read_graph(config_file.root(), Checkpoint::empty());

    visit_tokenizer_files(fetch);
    const Tokenizer usable(snapshot);

    if (fetch(safetensors_file)) return snapshot;
    fetch(safetensors_index_file);
    for (const auto& shard : read_safetensors_index(snapshot / safetensors_index_file)) {
        if (!fetch(shard.first))
            fail("{} lacks {}, which its index names.", download.model, shard.first);
    }
    return snapshot;
}

std::filesystem::path download_gguf(const Download& download, const HubName& name,
                                    std::span<const std::string> models) {
    const std::optional<std::string> file = pick_gguf(name, models);
    if (!file) {
        std::vector<std::string> names;
        for (const std::string& model : models)
            names.push_back(gguf_name(name.repository, model, models));
        fail("{} has no GGUF file of the kind {}. It has: {}.", name.repository, name.quant,
             fmt::join(names, ", "));
    }
    for (const std::string& part : gguf_parts(*file))
        if (!download.fetch(part)) fail("{} lacks {}.", name.repository, part);
    return download.snapshot() / *file;
}

std::filesystem::path download_model(const HubName& name, const std::string& revision,
                                     const Progress& progress, const HubSettings& settings) {
    const std::string& model = name.repository;
    const ModelCache cache(settings.cache, model);
    Repository repository(settings, model, progress);
    Download download{model, cache, repository, progress};
    std::filesystem::path path;
    const auto config =
        name.quant.empty() ? repository.find(revision, "config.json") : std::nullopt;
    if (config && (repository.find(config->commit, safetensors_file) ||
                   repository.find(config->commit, safetensors_index_file))) {
        download.commit = config->commit;
        path = download_checkpoint(download);
    } else {
        const Listing listing = repository.list(revision);
        const std::vector<std::string> models = gguf_models(listing.files);
        if (models.empty() && config)
            fail("{} has no safetensors weights. Convert its weights and give their folder.",
                 model);
        if (models.empty()) {
            fail(
                "{} is not a folder, and {} has no such model with a {} at revision {}. Check the "
                "name and the revision.",
                model, repository.hub(),
                name.quant.empty() ? "config.json or a GGUF file" : "GGUF file", revision);
        }
        download.commit = listing.commit;
        path = download_gguf(download, name, models);
    }
    cache.remember(revision, download.commit);
    return path;
}

}  // namespace

std::filesystem::path locate(const std::string& name, const std::string& revision,
                             const Progress& progress, Fetch fetch) {
    // A local model is recognised first, so that it works even if the hub's settings are broken.
    std::error_code unreadable;
    if (std::filesystem::is_directory(name, unreadable) || is_gguf(name)) return name;
    if (std::filesystem::exists(name, unreadable)) {
        fail(
            "{} is a file, but not a GGUF file. Give the folder that holds the model's "
            "config.json.",
            printable(name));
    }
    return fetch_model(name, revision, progress, HubSettings::from_environment(), fetch);
}

std::filesystem::path fetch_model(const std::string& name, const std::string& revision,
                                  const Progress& progress, const HubSettings& settings,
                                  Fetch fetch) {
    const HubName parsed(name);
    if (!parsed.is_valid()) {
        fail(
            "\"{}\" is neither a folder that can be read nor a hub name such as "
            "openai-community/gpt2.",
            printable(name));
    }
    const std::string wanted = revision.empty() ? "main" : revision;
    if (!is_plain_path(wanted)) {
        fail("The revision \"{}\" is not the name of a branch, a tag or a commit.",
             printable(wanted));
    }
    try {
        if (fetch != Fetch::latest || settings.offline) {
            const bool may_download = fetch != Fetch::never && !settings.offline;
            if (const auto cached = find_cached(parsed, wanted, progress, settings, may_download))
                return *cached;
        }
        if (fetch == Fetch::never)
            fail("{} is neither on this machine nor in the cache. Download it with `coild pull`.",
                 name);
        if (settings.offline) {
            fail(
                "{} is not a folder, and revision {} of it is not complete in {}. Unset "
                "HF_HUB_OFFLINE to download it.",
                name, wanted, settings.cache.string());
        }
        return download_model(parsed, wanted, progress, settings);
    } catch (const std::filesystem::filesystem_error& error) {
        fail("Cannot use {} in the model cache: {}. Set HF_HOME to a folder that you can write to.",
             error.path1().string(), error.code().message());
    }
}

}  // namespace coild::model
