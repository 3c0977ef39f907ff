#include "model/hub/hub.h"

#include <sys/resource.h>

#include <csignal>
#include <set>

#include "model/io/file.h"
#include "model/loader/model.h"
#include "tests/catch.h"
#include "tests/fixtures/tiny_model.h"
#include "tests/model/edits.h"
#include "tests/model/hub/mock_hub.h"

namespace coild::tests {
namespace {

std::set<std::string> names_in(const std::filesystem::path& folder) {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
        names.insert(entry.path().filename());
    }
    return names;
}

bool gets_weights(const MockRequest& request) {
    return request.method == "GET" && request.target == "/content/model.safetensors";
}

struct HubFixture {
    HubFixture() { write_tiny_model(published.path(), {.width = 8, .heads = 2}); }

    std::filesystem::path fetch(const std::string& revision = "",
                                const model::Progress& progress = {}) const {
        return model::fetch_model("owner/tiny", revision, progress, settings);
    }

    bool fetches_the_weights() const {
        return read_file(fetch() / "model.safetensors") ==
               read_file(published.path() / "model.safetensors");
    }

    std::string weights_blob() const { return root / "blobs" / mock.hash_of("model.safetensors"); }

    ScopedVariable no_proxy{"no_proxy", "127.0.0.1"};
    TemporaryFolder published;
    TemporaryFolder cache;
    MockHub mock{published.path()};
    model::HubSettings settings{.cache = cache.path(),
                                .endpoint = mock.hub.url(),
                                .first_retry_delay = std::chrono::milliseconds(0)};
    std::filesystem::path root = cache.path() / "models--owner--tiny";
    std::filesystem::path snapshot = root / "snapshots" / MockHub::commit;
};

}  // namespace

TEST_CASE_METHOD(HubFixture, "A download puts only the needed files in the standard layout") {
    write_file(published.path() / "generation_config.json", "{}");
    write_file(published.path() / "vocab.json", "{}");
    std::vector<std::uint64_t> steps;
    const std::uint64_t size = file_size(published.path() / "model.safetensors");
    CHECK(fetch("", [&](std::string_view what, std::uint64_t done, std::uint64_t total) {
              if (what == "model.safetensors" && total == size) steps.push_back(done);
          }) == snapshot);

    CHECK(names_in(snapshot) == std::set<std::string>{"config.json", "generation_config.json",
                                                      "model.safetensors", "tokenizer.json"});
    CHECK(read_file(root / "refs/main") == MockHub::commit);
    // This is what `git hash-object` prints for "{}".
    CHECK(read_symlink(snapshot / "generation_config.json") ==
          "../../blobs/9e26dfeeb6e641a33dae4961196235bdb965b21b");
    CHECK(names_in(root / "blobs").size() == 4);
    CHECK(model::open_model(snapshot).graph.width() == 8);
    REQUIRE(steps.size() >= 2);
    CHECK(steps.front() == 0);
    CHECK(steps.back() == size);
}

TEST_CASE_METHOD(HubFixture, "Shards and the older tokenizer files are downloaded too") {
    remove(published.path() / "model.safetensors");
    write_tiny_model(published.path(), {.shards = 3});
    remove(published.path() / "tokenizer.json");
    write_file(published.path() / "vocab.json", R"({"a": 0})");
    write_file(published.path() / "merges.txt", "");
    CHECK(names_in(fetch()) == names_in(published.path()));

    remove(snapshot / "model-00002-of-00003.safetensors");
    CHECK(model::open_model(fetch()).tokenizer.size() == 1);
}

TEST_CASE_METHOD(HubFixture, "The files that hold a chat template are downloaded") {
    write_file(published.path() / "tokenizer_config.json", "{}");
    write_file(published.path() / "chat_template.jinja", "{{ messages }}");
    CHECK(names_in(fetch()) == names_in(published.path()));
}

TEST_CASE_METHOD(HubFixture, "A cached model needs no request, and offline mode makes none") {
    const std::string revision = GENERATE(as<std::string>(), "main", "refs/pr/1", MockHub::commit);
    settings.offline = true;
    CHECK_THROWS_WITH(fetch(revision), mentions("HF_HUB_OFFLINE"));
    CHECK(mock.hub.take_requests().empty());

    settings.offline = false;
    fetch(revision);
    mock.hub.take_requests();
    CHECK(fetch(revision) == snapshot);
    CHECK(mock.hub.take_requests().empty());
}

TEST_CASE_METHOD(HubFixture,
                 "The token goes to the hub and not to the server that it redirects to") {
    settings.token = "made-up";
    fetch();
    for (MockRequest& request : mock.hub.take_requests()) {
        CHECK(request.headers["Authorization"] == "Bearer made-up");
    }
    const std::vector<MockRequest> elsewhere = mock.storage.take_requests();
    REQUIRE(elsewhere.size() == 1);
    CHECK_FALSE(elsewhere[0].headers.contains("Authorization"));
}

TEST_CASE_METHOD(HubFixture, "A connection that keeps breaking resumes where it broke") {
    mock.intercept([](const MockRequest& request, MockReply& reply) {
        if (gets_weights(request)) reply.cut_after = 4000;
    });
    CHECK(fetches_the_weights());
    CHECK(mock.storage.take_requests().at(6).headers.at("Range") == "bytes=24000-");
}

TEST_CASE_METHOD(HubFixture,
                 "What an earlier run left is used if it is right and replaced if not") {
    const std::string weights = read_file(published.path() / "model.safetensors");
    std::string left = weights.substr(0, 1000);
    std::vector<std::string> expected_ranges{"bytes=1000-"};
    SECTION("It is right") {}
    SECTION("The server ignores ranges") {
        mock.intercept([weights](const MockRequest& request, MockReply& reply) {
            if (gets_weights(request)) reply = {.body = weights};
        });
    }
    SECTION("It is damaged") {
        left[500] ^= 1;
        expected_ranges.emplace_back();
    }
    SECTION("It is too long") {
        left = weights + "x";
        expected_ranges = {""};
    }
    SECTION("It is whole") {
        left = weights;
        expected_ranges.clear();
    }
    write_file(weights_blob() + ".incomplete", left);
    CHECK(fetches_the_weights());
    std::vector<std::string> ranges;
    for (MockRequest& request : mock.storage.take_requests())
        ranges.push_back(request.headers["Range"]);
    CHECK(ranges == expected_ranges);
}

TEST_CASE_METHOD(HubFixture, "A progress callback can abandon a download") {
    struct Abandoned {};
    CHECK_THROWS_AS(fetch("",
                          [](std::string_view what, std::uint64_t done, std::uint64_t) {
                              if (what == "model.safetensors" && done > 0) throw Abandoned();
                          }),
                    Abandoned);
    CHECK_FALSE(exists(snapshot / "model.safetensors"));
    CHECK(std::filesystem::file_size(weights_blob() + ".incomplete") > 0);
}

TEST_CASE_METHOD(HubFixture, "A file with the wrong hash never enters the cache") {
    const std::string name = GENERATE("model.safetensors", "tokenizer.json");
    mock.intercept([name](const MockRequest& request, MockReply& reply) {
        if (request.target == "/content/" + name) reply.body[100] ^= 1;
    });
    CHECK_THROWS_WITH(fetch(), mentions(name + " arrived damaged"));
    for (const auto& blob : names_in(root / "blobs"))
        CHECK_FALSE(blob.starts_with(mock.hash_of(name)));
}

TEST_CASE_METHOD(HubFixture, "Deleting a damaged file from its snapshot downloads it again") {
    std::filesystem::resize_file(fetch() / "model.safetensors", 5000);
    CHECK_THROWS_WITH(model::open_model(snapshot), mentions("Delete it to download it again"));
    remove(snapshot / "model.safetensors");
    CHECK(fetches_the_weights());
    std::filesystem::remove(weights_blob());
    CHECK(fetches_the_weights());
}

TEST_CASE_METHOD(HubFixture, "A second download of a file waits for the first and reuses it") {
    const auto lock_path =
        cache.path() / ".locks/models--owner--tiny" / (mock.hash_of("model.safetensors") + ".lock");
    write_file(lock_path, "");
    std::optional<model::File> lock(lock_path);
    REQUIRE(lock->try_lock());
    fetch("", [&](std::string_view what, std::uint64_t, std::uint64_t) {
        if (!what.starts_with("waiting")) return;
        write_file(weights_blob(), read_file(published.path() / "model.safetensors"));
        lock.reset();
    });
    CHECK_FALSE(lock.has_value());
    CHECK(mock.storage.take_requests().empty());
}

TEST_CASE_METHOD(HubFixture, "A busy hub is tried again") {
    mock.intercept([refusals = 3](const MockRequest&, MockReply& reply) mutable {
        if (refusals-- > 0) reply = {.status = 429};
    });
    CHECK(fetches_the_weights());
}

TEST_CASE_METHOD(HubFixture,
                 "A retry waits as long as the hub asks, and the wait can be abandoned") {
    const std::string seconds = GENERATE("1", "3600");
    mock.intercept([seconds, refusals = 1](const MockRequest&, MockReply& reply) mutable {
        if (refusals-- > 0) reply = {.status = 429, .headers = {{"Retry-After", seconds}}};
    });
    struct Abandoned {};
    const auto abandon_long_wait = [waits = 0](std::string_view what, auto, auto) mutable {
        if (what.starts_with("waiting for the busy") && ++waits > 1) throw Abandoned();
    };
    const auto start = std::chrono::steady_clock::now();
    if (seconds == "1") {
        CHECK(fetch("", abandon_long_wait) == snapshot);
    } else {
        CHECK_THROWS_AS(fetch("", abandon_long_wait), Abandoned);
    }
    CHECK(std::chrono::steady_clock::now() - start >= std::chrono::seconds(1));
}

TEST_CASE_METHOD(HubFixture, "A wrong answer about a file gets an error that says what was wrong") {
    const auto [status, header, value, message] =
        GENERATE(table<int, std::string, std::string, std::string>({
            {401, "X-Error-Message", "Gated", "(Gated). Check the model's name. If it is private"},
            {503, "Retry-After", "0", "answered 503"},
            {404, "X-Error-Code", "EntryNotFound", "no safetensors weights"},
            {302, "X-Linked-ETag", "../../outside", "as the hash of model.safetensors"},
            {302, "X-Repo-Commit", "../outside", "as the commit of model.safetensors"},
            {302, "X-Linked-Size", "many", "as the size of model.safetensors"},
            {302, "X-Linked-Size", "10", "more of model.safetensors than the 10 bytes"},
            {302, "X-Linked-Size", "1000000000000000000", "Make room"},
            {302, "Location", "model.safetensors", "redirects more than 10 times"},
        }));
    mock.intercept([change = MockReply{status, {{header, value}}}](const MockRequest& request,
                                                                   MockReply& reply) {
        if (reply.status != 302 || !request.target.ends_with(".safetensors")) return;
        reply.status = change.status;
        for (const auto& [name, text] : change.headers) reply.headers[name] = text;
    });
    CHECK_THROWS_WITH(fetch(), mentions(message));
    CHECK_FALSE(exists(snapshot / "model.safetensors"));
}

TEST_CASE_METHOD(HubFixture, "A write that fails says to make room, and the next run finishes") {
    rlimit before{};
    REQUIRE(::getrlimit(RLIMIT_FSIZE, &before) == 0);
    const rlimit small{20000, before.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    std::string message;
    ::setrlimit(RLIMIT_FSIZE, &small);
    try {
        fetch();
    } catch (const std::runtime_error& error) {
        message = error.what();
    }
    ::setrlimit(RLIMIT_FSIZE, &before);
    std::signal(SIGXFSZ, handler);
    CHECK_THAT(message, mentions("Make room for it"));
    CHECK(fetches_the_weights());
}

TEST_CASE_METHOD(HubFixture, "A model that coild cannot serve is refused before its weights") {
    patch_json(published.path() / "config.json", R"({"activation_function": "relu"})");
    CHECK_THROWS_WITH(fetch(), mentions("activation_function"));
    CHECK(mock.storage.take_requests().empty());
}

TEST_CASE_METHOD(HubFixture, "Names and revisions that could leave the cache are refused") {
    for (const char* name :
         {"", "../tiny", "/owner/tiny", "a/b/c", "owner/", "a--b", "a?b", "a b"}) {
        CHECK_THROWS_WITH(model::fetch_model(name, "", {}, settings), mentions("neither a folder"));
    }
    for (const char* revision : {"..", "../main", "/main", "a/../../b", "a\nb"}) {
        CHECK_THROWS_WITH(fetch(revision), mentions("is not the name of a branch"));
    }
    CHECK(mock.hub.take_requests().empty());
    CHECK_THROWS_WITH(fetch("v2"), mentions("with a config.json or a GGUF file at revision v2"));
    CHECK(names_in(cache.path()).empty());
}

TEST_CASE_METHOD(HubFixture, "Settings that cannot work are named") {
    write_file(cache.path() / "file", "");
    settings.cache = cache.path() / "file";
    CHECK_THROWS_WITH(fetch(), mentions("Set HF_HOME"));
    settings.token = "two\nlines";
    CHECK_THROWS_WITH(fetch(), mentions("Check HF_TOKEN"));
    settings.endpoint = "mirror";
    CHECK_THROWS_WITH(fetch(), mentions("HF_ENDPOINT is \"mirror\""));
}

TEST_CASE_METHOD(HubFixture, "Requests go through the proxy that the environment names") {
    const ScopedVariable proxy("http_proxy", mock.storage.url());
    const ScopedVariable no_exceptions("no_proxy", "none.invalid");
    CHECK(fetches_the_weights());
    CHECK(mock.hub.take_requests().empty());
}

TEST_CASE_METHOD(HubFixture,
                 "A folder is used as it is, and a name is looked for where the variables say") {
    const ScopedVariable cache_variable("HF_HUB_CACHE", cache.path().string());
    const ScopedVariable endpoint("HF_ENDPOINT", mock.hub.url());
    const ScopedVariable token("HF_TOKEN", "made-up");
    const ScopedVariable online("HF_HUB_OFFLINE", "0");
    CHECK(model::locate(published.path(), "", {}) == published.path());
    CHECK_THROWS_WITH(model::locate(published.path() / "config.json", "", {}),
                      mentions("is a file"));
    CHECK(model::locate("owner/tiny", "", {}) == snapshot);
}

TEST_CASE_METHOD(HubFixture, "Optional files that another tool left out of the cache are fetched") {
    fetch();
    write_file(published.path() / "chat_template.jinja", "{{ messages }}");
    write_file(published.path() / "generation_config.json", "{}");
    const std::filesystem::path absent = root / ".no_exist" / MockHub::commit;
    remove_all(absent);
    write_file(absent / "generation_config.json", "");
    mock.hub.take_requests();

    settings.offline = true;
    CHECK(fetch() == snapshot);
    settings.offline = false;
    CHECK(model::fetch_model("owner/tiny", "", {}, settings, model::Fetch::never) == snapshot);
    CHECK(mock.hub.take_requests().empty());

    CHECK(names_in(fetch()) == std::set<std::string>{"chat_template.jinja", "config.json",
                                                     "model.safetensors", "tokenizer.json"});
    CHECK(exists(absent / "tokenizer_config.json"));
    mock.hub.take_requests();
    fetch();
    CHECK(mock.hub.take_requests().empty());

    // A pull asks again, and corrects a wrong record.
    model::fetch_model("owner/tiny", "", {}, settings, model::Fetch::latest);
    CHECK(exists(snapshot / "generation_config.json"));
    CHECK_FALSE(exists(absent / "generation_config.json"));
}

TEST_CASE_METHOD(HubFixture, "A cached model is served if the hub cannot tell of optional files") {
    const int status = GENERATE(401, 404, 503);
    fetch();
    remove_all(root / ".no_exist");
    mock.hub.take_requests();
    mock.intercept([status](const MockRequest&, MockReply& reply) { reply = {.status = status}; });
    CHECK(fetch() == snapshot);
    CHECK(mock.hub.take_requests().size() == 1);
    CHECK_FALSE(exists(root / ".no_exist"));
}

}  // namespace coild::tests
