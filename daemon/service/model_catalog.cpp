#include "daemon/service/model_catalog.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "daemon/schema/wording.h"
#include "model/hub/cached_models.h"

namespace coild::daemon {

std::string_view ModelEntry::state() const {
    if (loaded) return closers == 0 ? "loaded" : "unloading";
    return load ? "loading" : "unloaded";
}

ModelCatalog::ModelCatalog(const std::vector<ModelSettings>& configured, ModelSettings shared,
                           std::filesystem::path hub_cache)
    : shared_(std::move(shared)), hub_cache_(std::move(hub_cache)) {
    std::set<std::string> names;
    const auto claim = [&](const std::string& name) {
        if (!names.insert(name).second)
            throw std::invalid_argument(fmt::format("Two models are named {}.", quote(name)));
    };
    for (const ModelSettings& settings : configured) {
        claim(entries_.emplace_back(std::make_shared<ModelEntry>(settings))->name);
        std::ranges::for_each(settings.aliases, claim);
        for (const auto& [name, path] : settings.adapters) claim(name);
    }
    refresh();
}

NamedModel ModelCatalog::find(std::string_view name) {
    std::optional<NamedModel> known = find_known(name);
    // A pulled model that is not in use may have been removed or replaced since.
    if (known && (!known->entry->pulled || known->entry->loaded)) return *known;
    refresh();
    known = find_known(name);
    if (!known && !hub_cache_.empty()) {
        try {
            const std::vector<model::CachedModel> pulled = model::pulled_models(hub_cache_);
            if (const auto* meant = model::find_model(pulled, name))
                known = find_known(meant->name);
        } catch (const std::runtime_error& ambiguous) {
            throw RequestError(errors::not_found, ambiguous.what(), "model");
        }
    }
    if (known) return *known;
    std::vector<std::string> others;
    for (const NamedModel& other : all()) others.push_back(quote(other.name));
    throw RequestError(
        errors::not_found,
        fmt::format("There is no model {} here; this daemon serves {}.", quote(name),
                    others.empty() ? "none" : fmt::to_string(fmt::join(others, ", "))),
        "model");
}

std::optional<NamedModel> ModelCatalog::find_known(std::string_view name) const {
    for (auto next = entries_.rbegin(); next != entries_.rend(); ++next) {
        const ModelSettings& settings = (*next)->settings;
        if (name.empty() || name == (*next)->name ||
            std::ranges::count(settings.aliases, name) != 0)
            return NamedModel{*next, (*next)->name};
        const auto& adapters = settings.adapters;
        if (const auto found = adapters.find(std::string(name)); found != adapters.end()) {
            const auto before = static_cast<std::uint32_t>(std::distance(adapters.begin(), found));
            return NamedModel{*next, found->first, before + 1};
        }
    }
    return std::nullopt;
}

void ModelCatalog::refresh() {
    if (hub_cache_.empty()) return;
    const std::vector<model::CachedModel> present = model::pulled_models(hub_cache_);
    std::erase_if(entries_, [&](const std::shared_ptr<ModelEntry>& entry) {
        return entry->pulled && !entry->loaded && !entry->load &&
               std::ranges::count(present, entry->name, &model::CachedModel::name) == 0;
    });
    for (const model::CachedModel& pulled : present) {
        ModelSettings settings = shared_;
        settings.model = pulled.path();
        settings.served_name = pulled.name;
        if (const std::optional<NamedModel> known = find_known(pulled.name)) {
            if (known->entry->pulled) known->entry->settings = settings;
            continue;
        }
        const auto first_configured = std::ranges::find(entries_, false, &ModelEntry::pulled);
        (*entries_.insert(first_configured, std::make_shared<ModelEntry>(settings)))->pulled = true;
    }
}

std::vector<NamedModel> ModelCatalog::all() const {
    std::vector<NamedModel> models;
    for (auto next = entries_.rbegin(); next != entries_.rend(); ++next) {
        models.push_back({*next, (*next)->name});
        std::uint32_t number = 0;
        for (const auto& [name, path] : (*next)->settings.adapters)
            models.push_back({*next, name, ++number});
    }
    return models;
}

}  // namespace coild::daemon
