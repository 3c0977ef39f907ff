#include "daemon/service/model_registry.h"

#include <malloc.h>

#include <algorithm>

#include <spdlog/spdlog.h>

#include "daemon/log/log.h"
#include "daemon/schema/wording.h"
#include "pipe/device/device.h"

namespace coild::daemon {
namespace {

using Clock = RequestHandle::Clock;

constexpr std::chrono::minutes usual_idle_time{5};

/// Unloading would lose a live update or end an audit, so only an administrator may do it.
bool is_pinned(const ServedModel& model) {
    return model.pipeline().audit_stats() ||
           model.pipeline().version().weights_version != model.engine().weights_version;
}

Clock::time_point unload_time(const ModelEntry& entry) {
    const ModelSettings& settings = entry.settings;
    const std::chrono::milliseconds idle = settings.idle_unload.value_or(
        settings.preload.value_or(false) ? std::chrono::minutes(0) : usual_idle_time);
    const bool stays = !entry.loaded || entry.users != 0 || idle.count() == 0;
    return stays || is_pinned(*entry.loaded) ? Clock::time_point::max() : entry.last_used + idle;
}

std::uint64_t bytes_on(const pipe::Device& device, std::span<const pipe::DeviceShare> shares) {
    std::uint64_t bytes = 0;
    for (const pipe::DeviceShare& share : shares)
        if (share.device->handle()() == device.handle()()) bytes += share.bytes;
    return bytes;
}

}  // namespace

/// A model that is known to be servable, and has taken none of the device's memory yet.
struct ModelRegistry::Opened {
    pipe::Source source;
    Chat chat;
    std::vector<pipe::DeviceShare> shares;
};

ModelRegistry::ModelRegistry(ModelCatalog catalog, Capacity capacity, pipe::Runtime& runtime)
    : catalog_(std::move(catalog)),
      capacity_(capacity),
      runtime_(runtime),
      changed_(runtime.executor()) {}

std::vector<std::shared_ptr<ServedModel>> ModelRegistry::loaded() const {
    std::vector<std::shared_ptr<ServedModel>> models;
    for (const auto& entry : catalog_.entries())
        if (entry->loaded) models.push_back(entry->loaded);
    return models;
}

void ModelRegistry::start(const model::Progress& progress) {
    for (const auto& entry : catalog_.entries()) {
        if (!entry->settings.preload.value_or(false)) continue;
        Opened opened = open(entry->settings, progress, model::Fetch::if_missing);
        if (!eviction_candidates(opened).empty()) {
            throw std::invalid_argument(fmt::format(
                "{} does not fit beside the other models that are preloaded.", quote(entry->name)));
        }
        adopt(*entry, opened, load(entry->settings, opened, progress));
    }
    spawn(std::bind_front(&ModelRegistry::serve_loads, this));
    spawn(std::bind_front(&ModelRegistry::unload_idle_models, this));
}

void ModelRegistry::spawn(std::function<void(const pipe::Yield&)> work) {
    coroutines_++;
    pipe::spawn(runtime_.executor(), [this, work = std::move(work)](const pipe::Yield& yield) {
        work(yield);
        coroutines_--;
        changed_.notify();
    });
}

void ModelRegistry::stop(const pipe::Yield& yield) {
    stopping_ = true;
    changed_.notify();
    while (coroutines_ != 0) changed_.wait(yield);
}

ModelRegistry::Opened ModelRegistry::open(const ModelSettings& settings,
                                          const model::Progress& progress, model::Fetch fetch) {
    pipe::Source source = open_for_serving(settings, runtime_.workers(), progress, fetch);
    Chat chat(source.model, settings.chat_template);
    std::vector<pipe::DeviceShare> shares = runtime_.shares_needed(source, settings.engine);
    const std::uint64_t bytes = std::ranges::max(shares, {}, &pipe::DeviceShare::bytes).bytes;
    if (capacity_.bytes != 0 && bytes > capacity_.bytes) {
        throw std::invalid_argument(
            fmt::format("It needs {} MiB, and \"model_memory\" is {} MiB. Raise that, or lower "
                        "\"kv_memory\" or \"context\".",
                        bytes >> 20, capacity_.bytes >> 20));
    }
    return {std::move(source), std::move(chat), std::move(shares)};
}

std::shared_ptr<ServedModel> ModelRegistry::load(const ModelSettings& settings, Opened& opened,
                                                 const model::Progress& progress) {
    return std::make_shared<ServedModel>(settings.name(),
                                         runtime_.load(opened.source, settings.engine, progress),
                                         std::move(opened.chat));
}

void ModelRegistry::adopt(ModelEntry& entry, const Opened& opened,
                          std::shared_ptr<ServedModel> model) {
    entry.loaded = std::move(model);
    entry.shares = opened.shares;
    entry.last_used = Clock::now();
    entry.problem.clear();
    // An audit's file must be new, so only the first load starts one.
    if (entry.loads++ == 0 && !entry.settings.audit.file.empty())
        entry.loaded->pipeline().start_audit(entry.settings.audit.options(entry.name));
}

ModelUse ModelRegistry::acquire(const NamedModel& named, std::uint32_t max_queue,
                                RequestHandle& handle, const pipe::Yield& yield) {
    const std::shared_ptr<ModelEntry>& entry = named.entry;
    close_if_changed(entry);
    if (entry->loaded && entry->closers == 0)
        entry->users++;
    else
        wait_for_load(entry, max_queue, handle, yield);
    const auto release = [this, entry](ServedModel* /*model*/) {
        entry->last_used = Clock::now();
        if (--entry->users == 0) changed_.notify();
    };
    return {{entry->loaded.get(), release}, named.name, named.adapter};
}

/// The closing begins before this returns, so the caller waits for a new load.
void ModelRegistry::close_if_changed(const std::shared_ptr<ModelEntry>& entry) {
    if (!entry->loaded || entry->closers != 0) return;
    const std::optional<std::string> file = entry->loaded->pipeline().changed_file();
    if (!file || is_pinned(*entry->loaded)) return;
    spdlog::warn("{} was changed while in use, so {} is loaded again.", *file, quote(entry->name));
    spawn([this, entry](const pipe::Yield& yield) {
        const auto is_wanted = [this] { return !stopping_; };
        close(*entry, "changed", is_wanted, yield);
    });
}

/// Unless it throws, the request has been counted among the model's users.
void ModelRegistry::wait_for_load(const std::shared_ptr<ModelEntry>& entry, std::uint32_t max_queue,
                                  RequestHandle& handle, const pipe::Yield& yield) {
    if (!entry->load) {
        entry->load = std::make_shared<ModelEntry::Load>();
        wanted_.push_back(entry);
        changed_.notify();
    }
    const std::shared_ptr<ModelEntry::Load> load = entry->load;
    const std::uint32_t max_tasks = entry->settings.engine.max_tasks;
    if (!load->limit.has_room(handle.sender(), 1, max_tasks, max_queue)) {
        throw RequestError(errors::overloaded,
                           fmt::format("{} requests are waiting for {} to load (max_tasks and "
                                       "max_queue). Try again later.",
                                       load->waiters.size(), quote(entry->name)));
    }
    const auto reservation = load->limit.reserve(handle.sender(), 1, max_tasks, max_queue);
    const auto place = load->waiters.insert(load->waiters.end(), &handle);
    while (!load->done && !handle.failed() && !handle.cancelled()) handle.wait(yield);
    load->waiters.erase(place);
    if (load->error) throw RequestError(*load->error);
    if (load->done) return;
    changed_.notify();
    handle.check();
    throw RequestError(errors::cancelled, "The request was cancelled while its model was loading.");
}

void ModelRegistry::serve_loads(const pipe::Yield& yield) {
    while (!stopping_) {
        const auto next = std::ranges::find(wanted_, 0U, &ModelEntry::closers);
        if (next == wanted_.end()) {
            changed_.wait(yield);
            continue;
        }
        const std::shared_ptr<ModelEntry> entry = *next;
        wanted_.erase(next);
        try {
            // A load is abandoned when its last waiter leaves, but another may arrive meanwhile.
            while (!entry->loaded && !entry->load->waiters.empty() && !stopping_)
                load_on_demand(*entry, yield);
        } catch (const std::exception& error) {
            entry->problem =
                fmt::format("{} could not be loaded. {}", quote(entry->name), error.what());
            if (!stopping_) spdlog::error("{}", entry->problem);
        }
        // The waiters become users at once, so that the next load cannot take the model from them.
        const std::shared_ptr<ModelEntry::Load> load = std::exchange(entry->load, nullptr);
        load->done = true;
        if (entry->loaded)
            entry->users += static_cast<std::uint32_t>(load->waiters.size());
        else
            load->error = stopping_ ? shutting_down()
                                    : RequestError(errors::load_failed, entry->problem, "model");
        for (RequestHandle* waiter : load->waiters) waiter->wake();
        changed_.notify();
    }
}

/// Gives up if every waiting request leaves before there is room for the model.
void ModelRegistry::load_on_demand(ModelEntry& entry, const pipe::Yield& yield) {
    const auto started = Clock::now();
    const auto is_wanted = [&] { return !stopping_ && !entry.load->waiters.empty(); };
    const model::Progress progress = [this](auto&&... /*figures*/) {
        if (stopping_) throw shutting_down();
    };
    ModelSettings settings = entry.settings;
    settings.engine.in_background = true;
    std::optional<Opened> opened;
    pipe::WorkerPool& workers = runtime_.workers();
    workers.run([&] { opened.emplace(open(settings, progress, model::Fetch::never)); }, yield);

    const bool has_room = make_room(opened.value(), is_wanted, yield);
    std::shared_ptr<ServedModel> model;
    // Freeing a tokenizer and adapters takes a while too.
    const auto finish = [&] {
        if (has_room) model = load(settings, *opened, progress);
        const pipe::Source spent = std::move(opened->source);
    };
    workers.run(finish, yield);
    if (!model) return;
    adopt(entry, opened.value(), std::move(model));
    log_record(spdlog::level::info, "Loaded",
               {{"model", entry.name}, {"total_ms", rounded_ms(Clock::now() - started)}});
}

/// The loaded models that could be unloaded to make room for this one. It is empty if it fits now.
std::vector<std::shared_ptr<ModelEntry>> ModelRegistry::eviction_candidates(
    const Opened& opened) const {
    std::vector<std::shared_ptr<ModelEntry>> all = catalog_.entries();
    std::erase_if(all, [](const auto& entry) { return !entry->loaded; });
    for (const pipe::DeviceShare& wanted : opened.shares) {
        std::vector<std::shared_ptr<ModelEntry>> neighbours;
        std::uint64_t bytes = bytes_on(*wanted.device, opened.shares);
        for (const auto& entry : all) {
            const std::uint64_t taken = bytes_on(*wanted.device, entry->shares);
            if (taken != 0) neighbours.push_back(entry);
            bytes += taken;
        }
        const std::uint64_t usable = wanted.device->memory_bytes() / 10 * 9;
        if (bytes > (capacity_.bytes == 0 ? usable : std::min(usable, capacity_.bytes)) &&
            !neighbours.empty())
            return neighbours;
    }
    if (capacity_.models == 0 || all.size() < capacity_.models) all.clear();
    return all;
}

/// Returns false if the room is no longer wanted.
bool ModelRegistry::make_room(const Opened& opened, const std::function<bool()>& is_wanted,
                              const pipe::Yield& yield) {
    for (auto candidates = eviction_candidates(opened); !candidates.empty();
         candidates = eviction_candidates(opened)) {
        if (!is_wanted()) return false;
        std::erase_if(candidates, [](const auto& entry) { return is_pinned(*entry->loaded); });
        if (candidates.empty()) {
            throw std::runtime_error(
                "There is no room for it, as the other models have live updates or are being "
                "audited. Unload one of them.");
        }
        const std::shared_ptr<ModelEntry> victim = std::ranges::min(
            candidates, {},
            [](const auto& entry) { return std::pair(entry->users != 0, entry->last_used); });
        const auto may_go = [&] { return is_wanted() && !is_pinned(*victim->loaded); };
        close(*victim, "room", may_go, yield);
    }
    while (freeing_ != 0) changed_.wait(yield);
    return true;
}

void ModelRegistry::unload_idle_models(const pipe::Yield& yield) {
    const auto time_of = [](const auto& entry) { return unload_time(*entry); };
    while (!stopping_) {
        const auto first = std::ranges::min_element(catalog_.entries(), {}, time_of);
        const std::shared_ptr<ModelEntry> entry =
            first == catalog_.entries().end() ? nullptr : *first;
        const Clock::time_point due = entry ? time_of(entry) : Clock::time_point::max();
        if (Clock::now() < due)
            changed_.wait_until(due, yield);
        else
            close(
                *entry, "idle", [] { return true; }, yield);
    }
}

bool ModelRegistry::unload(ModelEntry& entry, const pipe::Yield& yield) {
    const std::shared_ptr<ModelEntry::Load> load = entry.load;
    while (!entry.loaded && load && !load->done && !load->waiters.empty()) changed_.wait(yield);
    return close(
        entry, "asked", [] { return true; }, yield);
}

/// Waits for the model's requests to end, and then unloads it. Returns false if it is not loaded by
/// then, or if `is_wanted` turns false first.
bool ModelRegistry::close(ModelEntry& entry, std::string_view reason,
                          const std::function<bool()>& is_wanted, const pipe::Yield& yield) {
    entry.closers++;
    while (entry.loaded && entry.users != 0 && is_wanted()) changed_.wait(yield);
    entry.closers--;
    changed_.notify();
    if (!entry.loaded || !is_wanted()) return false;

    std::shared_ptr<ServedModel> model = std::move(entry.loaded);
    freeing_++;
    runtime_.unload(model->loaded());
    runtime_.wait_until_unloaded(model->loaded(), yield);
    const auto free = [&] {
        model.reset();
        malloc_trim(0);
    };
    runtime_.workers().run(free, yield);
    freeing_--;
    changed_.notify();
    log_record(spdlog::level::info, "Unloaded", {{"model", entry.name}, {"reason", reason}});
    return true;
}

}  // namespace coild::daemon
