#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "pipe/api/task.h"

namespace coild::daemon {

/// Keeps responses for clients that refer to them later. When it is full, it forgets the least
/// recently used, but a sender that holds more than half of it only displaces its own. It is safe
/// to use from any thread.
class ResponseStore {
public:
    /// An entry has its whole conversation, so it does not need the entries before it.
    struct Entry {
        std::string id;
        std::string response;
        std::string history;  ///< The conversation, up to and including this response.
        pipe::SenderId sender = 0;
    };
    using Pointer = std::shared_ptr<const Entry>;

    void add(Entry entry, std::uint64_t max_bytes);

    /// Throws `not_found`, with `field`.
    Pointer find(const std::string& id, const std::string& field);
    void remove(const std::string& id);

private:
    using Entries = std::list<Pointer>;
    struct Group {
        Entries entries;  ///< The most recently used comes first.
        std::uint64_t bytes = 0;
    };
    struct Place {
        Entries::iterator in_all, in_senders;
    };

    void insert(const Pointer& entry);
    void erase(const std::string& id);

    std::mutex mutex_;
    Group all_;
    std::map<pipe::SenderId, Group> by_sender_;
    std::map<std::string, Place> places_;
};

}  // namespace coild::daemon
