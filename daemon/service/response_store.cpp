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
    const std::scoped_lock lock(mutex_);
    if (stored_bytes(entry) <= max_bytes) {
        bytes_ += stored_bytes(entry);
        entries_.push_front(std::make_shared<const Entry>(std::move(entry)));
        places_[entries_.front()->id] = entries_.begin();
    }
    while (bytes_ > max_bytes) erase(std::prev(entries_.end()));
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
    entries_.splice(entries_.begin(), entries_, found->second);
    return entries_.front();
}

void ResponseStore::remove(const std::string& id) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = places_.find(id); found != places_.end()) erase(found->second);
}

void ResponseStore::erase(std::list<Pointer>::iterator place) {
    bytes_ -= stored_bytes(**place);
    places_.erase((*place)->id);
    entries_.erase(place);
}

}  // namespace coild::daemon
