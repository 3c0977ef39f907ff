#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace coild::daemon {

/// Keeps responses for clients that refer to them later, and forgets the least recently used. It is
/// safe to use from any thread.
class ResponseStore {
public:
    /// Each is whole in itself, so it outlives those that it followed.
    struct Entry {
        std::string id;
        std::string response;
        std::string history;  ///< The conversation, up to and including this response.
    };
    using Pointer = std::shared_ptr<const Entry>;

    void add(Entry entry, std::uint64_t max_bytes);

    /// Throws `not_found`, with `field`.
    Pointer find(const std::string& id, const std::string& field);
    void remove(const std::string& id);

private:
    void erase(std::list<Pointer>::iterator place);

    std::mutex mutex_;
    std::list<Pointer> entries_;  ///< The most recently used comes first.
    std::map<std::string, std::list<Pointer>::iterator> places_;
    std::uint64_t bytes_ = 0;
};

}  // namespace coild::daemon
