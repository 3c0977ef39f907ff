#include "model/hub/hub.h"

#include <algorithm>
#include <cctype>

#include "model/architectures/architecture.h"
#include "model/checkpoint/model_files.h"
#include "model/checkpoint/safetensors.h"
#include "model/gguf/gguf_model.h"
#include "model/hub/cache.h"
#include "model/hub/repository.h"
#include "model/io/error.h"
#include "model/tokenizer/tokenizer.h"

namespace coild::model {
namespace {

/// Whether `text` is safe in a URL and as a relative path that stays inside its folder.
bool is_plain_path(std::string_view text) {
    const auto allowed = [](unsigned char c) {
        return std::isalnum(c) != 0 ||
               std::string_view("-_./+").find(static_cast<char>(c)) != std::string_view::npos;
    };
    const std::string enclosed = fmt::format("/{}/", text);
    return text.size() <= 200 && std::ranges::all_of(text, allowed) &&
           enclosed.find("//") == std::string::npos && enclosed.find("/.") == std::string::npos;
}

// The cache writes a slash as two hyphens, so a name with two hyphens could collide with another.
bool is_hub_name(std::string_view name) {
    return is_plain_path(name) && std::ranges::count(name, '/') <= 1 &&
           name.find("--") == std::string_view::npos;
}

bool has_weights(const std::filesystem::path& snapshot) {
    if (exists(snapshot / safetensors_file)) return true;
    if (!exists(snapshot / safetensors_index_file)) return false;
    return std::ranges::all_of(read_safetensors_index(snapshot / safetensors_index_file),
                               [&](const auto& shard) { return exists(snapshot / shard.first); });
}

bool is_complete(const std::filesystem::path& snapshot) {
    return exists(snapshot / "config.json") && has_weights(snapshot) &&
           (exists(snapshot / "tokenizer.json") ||
            (exists(snapshot / "vocab.json") && exists(snapshot / "merges.txt")));
}

// Optional files come before required ones, so a snapshot that was interrupted never looks
// complete. The weights come last, so a model that coild would refuse costs no large download.
std::filesystem::path download_model(const std::string& model, const std::string& revision,
                                     const Progress& progress, const HubSettings& settings) {
    const ModelCache cache(settings.cache, model);
    Repository repository(settings, model, progress);
    const std::optional<RemoteFile> config = repository.find(revision, "config.json");
    if (!config) {
        fail(
            "{} is not a folder, and {} has no such model with a config.json at revision {}. "
            "Check the name and the revision.",
            model, repository.hub(), revision);
    }
    // The other files are requested by commit, because the branch may move during the download.
    std::filesystem::path snapshot = cache.snapshot(config->commit);
    const auto fetch = [&](const std::string& name) {
        if (exists(snapshot / name)) return true;
        std::optional<RemoteFile> file =
            name == config->name ? config : repository.find(config->commit, name);
        if (!file) return false;
        if (file->commit != config->commit) {
            fail("{} answered for commit {} of {} when asked for {}. Try again.", repository.hub(),
                 file->commit, model, config->commit);
        }
        if (!name.ends_with(".safetensors") && file->size > model_file_limits.max_bytes) {
            fail("{} of {} has {} bytes; the limit is {}.", name, model, with_commas(file->size),
                 with_commas(model_file_limits.max_bytes));
        }
        cache.add(*file, repository, progress);
        return true;
    };

    for (const char* name : optional_files) fetch(name);
    if (fetch(embedding_files.front())) {
        for (const char* name : embedding_files) fetch(name);
    }
    fetch("config.json");
    const JsonFile config_file(snapshot / "config.json");
    read_graph(config_file.root(), Checkpoint::empty());

    if (!fetch("tokenizer.json")) {
        for (const char* name : vocab_files) fetch(name);
    }
    const Tokenizer usable(snapshot);

    if (!fetch(safetensors_file)) {
        if (!fetch(safetensors_index_file)) {
            fail("{} has no safetensors weights. Convert its weights and give their folder.",
                 model);
        }
        for (const auto& shard : read_safetensors_index(snapshot / safetensors_index_file)) {
            if (!fetch(shard.first))
                fail("{} lacks {}, which its index names.", model, shard.first);
        }
    }
    cache.remember(revision, config->commit);
    return snapshot;
}

}  // namespace

std::filesystem::path locate(const std::string& name, const std::string& revision,
                             const Progress& progress) {
    // A local model is recognised first, so that it works even if the hub's settings are broken.
    std::error_code unreadable;
    if (std::filesystem::is_directory(name, unreadable) || is_gguf(name)) return name;
    if (std::filesystem::exists(name, unreadable)) {
        fail(
            "{} is a file, but not a GGUF file. Give the folder that holds the model's "
            "config.json.",
            printable(name));
    }
    return fetch_model(name, revision, progress, HubSettings::from_environment());
}

std::filesystem::path fetch_model(const std::string& name, const std::string& revision,
                                  const Progress& progress, const HubSettings& settings) {
    if (!is_hub_name(name)) {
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
        const ModelCache cache(settings.cache, name);
        if (const auto commit = cache.commit_of(wanted);
            commit && is_complete(cache.snapshot(*commit))) {
            return cache.snapshot(*commit);
        }
        if (settings.offline) {
            fail(
                "{} is not a folder, and revision {} of it is not complete in {}. Unset "
                "HF_HUB_OFFLINE to download it.",
                name, wanted, settings.cache.string());
        }
        return download_model(name, wanted, progress, settings);
    } catch (const std::filesystem::filesystem_error& error) {
        fail("Cannot use {} in the model cache: {}. Set HF_HOME to a folder that you can write to.",
             error.path1().string(), error.code().message());
    }
}

}  // namespace coild::model
