#include "pipe/exec/disk_cache.h"

#include <algorithm>

#include <fmt/format.h>
#include <openssl/sha.h>
#include <spdlog/spdlog.h>
#include <boost/asio/post.hpp>

#include "pipe/exec/device_lost.h"
#include "pipe/machine/state_copy.h"

namespace coild::pipe {
namespace {

constexpr std::size_t round_bytes = std::size_t{32} << 20, round_parts = 256;
constexpr std::size_t max_queued_saves = 256;
constexpr std::size_t min_saved_tokens = 64;  // A shorter prompt is computed soon enough.

std::string sha256_of(const std::string& text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
    SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), hash.data());
    return fmt::format("{:02x}", fmt::join(hash, ""));
}

}  // namespace

StoredPrefix::StoredPrefix(CacheScope cache_scope, const std::string& fingerprint,
                           std::vector<Token> prompt)
    : scope(std::move(cache_scope)),
      tokens(std::move(prompt)),
      digests_{sha256_of(fingerprint + ' ' + scope.salt)} {}

std::string StoredPrefix::name(StatePart part) {
    while (digests_.size() <= part.block + 1) {
        const Token* block = &tokens.at((digests_.size() - 1) * kernels::kv_block_tokens);
        const std::string bytes(reinterpret_cast<const char*>(block),
                                kernels::kv_block_tokens * sizeof(Token));
        digests_.push_back(sha256_of(digests_.back() + bytes));
    }
    constexpr std::array endings{".kv", ".window", ".state"};
    return digests_[part.block + 1] + endings.at(static_cast<std::size_t>(part.kind));
}

DiskCache::DiskCache(const Machine& machine, StatePool& state, std::shared_ptr<PrefixStore> store,
                     const Executor& executor)
    : machine_(machine),
      state_(state),
      store_(std::move(store)),
      completions_(executor),
      changed_(executor) {}

bool DiskCache::can_extend(StoredPrefix& prefix) const {
    return !missing_parts(prefix).empty();
}

void DiskCache::restore(TaskId task, StoredPrefix prefix, std::function<void()> done) {
    restores_.emplace(task, Restore{std::move(prefix), std::move(done)});
    changed_.notify();
}

void DiskCache::save(StoredPrefix prefix) {
    if (prefix.tokens.size() < min_saved_tokens || saves_.size() == max_queued_saves) return;
    saves_.push_back({std::move(prefix)});
    changed_.notify();
}

void DiskCache::clear() {
    clearings_++;
    boost::asio::post(store_->lane(), [store = store_] { store->clear(); });
}

void DiskCache::run(const Yield& yield) {
    while (!finishing_ || !saves_.empty()) {
        if (!restores_.empty() && !finishing_) {
            const auto oldest = restores_.extract(restores_.begin());
            restore_now(oldest.mapped().prefix, yield);
            oldest.mapped().done();
        } else if (!saves_.empty()) {
            if (!save_round(saves_.front(), yield)) saves_.pop_front();
        } else {
            round_memory_ = std::vector<std::byte>();
            changed_.wait(yield);
        }
    }
    WorkerPool::run(
        store_->lane(), [] {}, yield);  // The lane may still have to clear the store.
    finished_ = true;
    changed_.notify();
}

void DiskCache::finish(const Yield& yield) {
    finishing_ = true;
    changed_.notify();
    while (!finished_) changed_.wait(yield);
}

std::vector<StatePart> DiskCache::missing_parts(StoredPrefix& prefix) const {
    // A task computes at least its last token.
    return state_.missing_parts(prefix.scope,
                                std::span(prefix.tokens).first(prefix.tokens.size() - 1),
                                [&](StatePart part) { return store_->has(prefix.name(part)); });
}

/// Takes as many of the first parts as fit one round, and at least one.
std::vector<DiskCache::Transfer> DiskCache::plan_round(StoredPrefix& prefix,
                                                       std::span<const StatePart> parts) {
    const auto size_of = [&](StatePart part) { return part_bytes(machine_.plan, part.kind); };
    std::size_t count = 0, bytes = 0;
    for (; count < std::min(parts.size(), round_parts) && bytes < round_bytes; count++)
        bytes += size_of(parts[count]);
    round_memory_.resize(std::max(round_memory_.size(), bytes));
    std::vector<Transfer> round;
    std::span<std::byte> rest = round_memory_;
    for (const StatePart& part : parts.first(count)) {
        round.push_back({part, prefix.name(part), rest.first(size_of(part))});
        rest = rest.subspan(size_of(part));
    }
    return round;
}

void DiskCache::restore_now(StoredPrefix& prefix, const Yield& yield) {
    std::vector<StatePart> parts = missing_parts(prefix);
    for (std::size_t done = 0; done < parts.size();) {
        std::vector<Transfer> round = plan_round(prefix, std::span(parts).subspan(done));
        std::size_t intact = 0;
        const auto read = [&] {
            while (intact < round.size() && store_->read(round[intact].name, round[intact].bytes))
                intact++;
        };
        WorkerPool::run(store_->lane(), read, yield);
        if (!send_round(prefix, std::span(round).first(intact), yield)) return;
        done += intact;
        if (intact == round.size()) continue;
        parts = missing_parts(prefix);  // The damaged file is gone, and an earlier start may do.
        done = 0;
    }
}

/// Returns false if the device has no room for more, or fails.
bool DiskCache::send_round(const StoredPrefix& prefix, std::span<Transfer> round,
                           const Yield& yield) {
    state_.add_parts(prefix.scope, prefix.tokens, {});  // So that its start is evicted last.
    std::vector<StatePart> parts;
    const auto send = [&](Events& events) {
        for (Transfer& transfer : round) {
            if (!state_.allocate_part(transfer.part)) break;
            parts.push_back(transfer.part);
            send_part(machine_, transfer.part, transfer.bytes, events);
        }
    };
    const bool sent = copy_on_device(send, yield);
    state_.add_parts(prefix.scope, sent ? std::span(prefix.tokens) : std::span<const Token>(),
                     parts);
    if (!sent) return false;
    restored_tokens_ +=
        std::ranges::count(parts, StateKind::full, &StatePart::kind) * kernels::kv_block_tokens;
    return parts.size() == round.size();
}

/// Returns whether there is more to write.
bool DiskCache::save_round(Save& save, const Yield& yield) {
    const auto order = [](StatePart part) { return std::pair(part.kind, part.block); };
    std::vector<std::string> names;
    std::vector<StatePart> parts;
    std::uint64_t bytes = 0;
    for (const StatePart& part : state_.cached_parts(save.prefix.scope, save.prefix.tokens)) {
        // The end of a prompt that is larger than the store would only evict its start.
        bytes += PrefixStore::disk_bytes(part_bytes(machine_.plan, part.kind));
        if (bytes > store_->max_bytes()) break;
        names.push_back(save.prefix.name(part));
        if ((!save.last_written || order(part) > order(*save.last_written)) &&
            !store_->has(names.back()))
            parts.push_back(part);
    }
    const std::vector<Transfer> round = plan_round(save.prefix, parts);
    const std::uint64_t clearings = clearings_;
    const auto fetch = [&](Events& events) {
        for (const Transfer& one : round) fetch_part(machine_, one.part, one.bytes, events);
    };
    if (!copy_on_device(fetch, yield) || clearings != clearings_) return false;

    bool more = round.size() < parts.size();
    const auto write = [&] {
        if (!save.last_written) store_->touch(names);
        const auto write_one = [&](const Transfer& one) {
            return store_->write(one.name, one.bytes);
        };
        more = std::ranges::all_of(round, write_one) && more;
        if (!more && !round.empty()) store_->touch(names);
    };
    WorkerPool::run(store_->lane(), write, yield);
    if (more) save.last_written = round.back().part;
    return more;
}

/// Returns whether every command succeeded.
bool DiskCache::copy_on_device(const std::function<void(Events&)>& enqueue, const Yield& yield) {
    Events events;
    std::string fault;
    CompletionSignal::Ticket ticket = UINT64_MAX;
    const auto attempt = [&](const auto& calls) {
        try {
            calls();
        } catch (const cl::Error& error) {
            fault = describe(error);
        }
    };
    attempt([&] { enqueue(events); });
    if (events.empty()) return fault.empty();
    // The copies may be on several devices.
    for (const Stage& stage : machine_.stages) {
        attempt([&] {
            cl::Event marker;
            stage.device.queue().enqueueMarkerWithWaitList(nullptr, &marker);
            ticket = completions_.signal_after(marker);
        });
    }
    const auto timeout = machine_.options.cycle_timeout * (machine_.layout.depth + 1);
    completions_.wait(ticket, timeout, yield);
    for (const cl::Event& event : events) {
        const cl_int status = status_of(event);
        if (status > CL_COMPLETE)
            throw DeviceLost("The device is lost: a copy for the disk cache did not return.");
        if (status < CL_COMPLETE) fault = fmt::format("OpenCL error {}", status);
    }
    if (!fault.empty()) spdlog::warn("A copy for the disk cache failed: {}.", fault);
    return fault.empty();
}

}  // namespace coild::pipe
