#include "daemon/service/response_store.h"

#include <fmt/format.h>

#include "daemon/schema/error.h"
#include "daemon/schema/wording.h"

namespace coild::daemon {
namespace {

std::uint64_t stored_bytes(const ResponseStore::Entry& entry) {
    constexpr std::uint64_t bookkeeping_bytes = 512;
    return bookkeeping_bytes + entry.response.capacity() + entry.history.capacity();
}

}  // namespace

void ResponseStore::add(Entry entry, std::uint64_t max_bytes) {
    entry.response.shrink_to_fit();
    entry.history.shrink_to_fit();
    const Pointer added = std::make_shared<const Entry>(std::move(entry));
    const std::scoped_lock lock(mutex_);
    if (stored_bytes(*added) <= max_bytes) insert(added);
    while (all_.bytes > max_bytes) {
        const auto own = by_sender_.find(added->sender);
        const bool displaces_own = own != by_sender_.end() && own->second.bytes > max_bytes / 2 &&
                                   own->second.entries.size() > 1;
        erase((displaces_own ? own->second : all_).entries.back()->id);
    }
}

ResponseStore::Pointer ResponseStore::find(const std::string& id, const std::string& field) {
    const std::scoped_lock lock(mutex_);
    const auto found = places_.find(id);
    if (found == places_.end()) {
        throw RequestError(
            errors::not_found,
            fmt::format("There is no response {}. The daemon keeps the latest, up to "
                        "http_store_bytes, until it stops. Send the whole conversation.",
                        quote(id)),
            field);
    }
    const Place& place = found->second;
    Entries& own = by_sender_.at((*place.in_all)->sender).entries;
    own.splice(own.begin(), own, place.in_senders);
    all_.entries.splice(all_.entries.begin(), all_.entries, place.in_all);
    return all_.entries.front();
}

void ResponseStore::remove(const std::string& id) {
    const std::scoped_lock lock(mutex_);
    erase(id);
}

/// It allocates before it links or counts the entry, so running out of memory does no harm.
void ResponseStore::insert(const Pointer& entry) {
    Entries in_all{entry}, in_senders{entry};
    Group& own = by_sender_[entry->sender];
    places_.emplace(entry->id, Place{in_all.begin(), in_senders.begin()});
    all_.entries.splice(all_.entries.begin(), in_all);
    own.entries.splice(own.entries.begin(), in_senders);
    all_.bytes += stored_bytes(*entry);
    own.bytes += stored_bytes(*entry);
}

void ResponseStore::erase(const std::string& id) {
    const auto found = places_.find(id);
    if (found == places_.end()) return;
    const Pointer entry = *found->second.in_all;
    Group& own = by_sender_.at(entry->sender);
    all_.bytes -= stored_bytes(*entry);
    own.bytes -= stored_bytes(*entry);
    all_.entries.erase(found->second.in_all);
    own.entries.erase(found->second.in_senders);
    if (own.entries.empty()) by_sender_.erase(entry->sender);
    places_.erase(found);
}

}  // namespace coild::daemon
