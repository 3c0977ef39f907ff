#include "daemon/service/response_store.h"

#include <string_view>

#include "daemon/schema/error.h"
#include "tests/catch.h"

namespace coild::daemon {
namespace {

/// A store with room for six entries of the usual size. Each letter is an id.
struct StoreRig {
    ResponseStore store;

    void add(pipe::SenderId sender, std::string_view ids, std::size_t bytes = 10'000) {
        for (const char id : ids)
            store.add({std::string(1, id), std::string(bytes, ' '), "", sender}, 65'000);
    }

    std::string kept(std::string_view ids) {
        std::string found;
        for (const char id : ids) {
            try {
                found += store.find(std::string(1, id), "")->id;
            } catch (const RequestError& error) {
                CHECK(error.code == errors::not_found);
            }
        }
        return found;
    }
};

TEST_CASE("A full response store forgets the least recently used") {
    StoreRig rig;
    rig.add(1, "abcdef");
    rig.store.find("a", "");
    rig.store.remove("d");
    rig.add(1, "ghi");
    CHECK(rig.kept("abcdefghi") == "aefghi");
}

TEST_CASE("One sender's responses do not push out all of another's") {
    StoreRig rig;
    rig.add(1, "ab");
    rig.add(2, "mnopqrstuv");
    CHECK(rig.kept("abmnopqrstuv") == "abstuv");
}

TEST_CASE("A new sender gets half of a full response store, or room for one large response") {
    StoreRig rig;
    rig.add(1, "abcdef");
    rig.add(2, "mnopq");
    CHECK(rig.kept("abcdefmnopq") == "defopq");
    rig.add(3, "x", 50'000);
    rig.add(3, "y", 70'000);
    CHECK(rig.kept("defopqxy") == "qx");
}

}  // namespace
}  // namespace coild::daemon
