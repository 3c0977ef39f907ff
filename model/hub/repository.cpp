#include "model/hub/repository.h"

#include <algorithm>
#include <charconv>
#include <thread>

#include "model/hub/hash.h"
#include "model/io/error.h"
#include "model/io/json_file.h"

namespace coild::model {
namespace {

constexpr int max_redirects = 10;
constexpr std::size_t max_listing_bytes = 16 << 20;
constexpr std::chrono::seconds max_retry_after{60};

}  // namespace

Repository::Repository(const HubSettings& settings, std::string model, const Progress& progress)
    : settings_(settings), model_(std::move(model)), progress_(progress), http_(settings) {}

std::optional<RemoteFile> Repository::find(const std::string& revision, const std::string& name) {
    for (int failures = 1;; ++failures) {
        try {
            Description description;
            const HttpResponse response =
                follow({.url = url_of(revision, name), .waiting = [&] { report(name, 0, 0); }},
                       description);
            if (response.status == 404) return std::nullopt;
            if (response.status != 200 && response.redirect.empty()) fail_status(response, name);
            return checked_file(name, std::move(description));
        } catch (const TransientError& error) {
            wait_or_give_up(failures, error);
        }
    }
}

Listing Repository::list(const std::string& revision) {
    for (int failures = 1;; ++failures) {
        try {
            return list_once(revision);
        } catch (const TransientError& error) {
            wait_or_give_up(failures, error);
        }
    }
}

Listing Repository::list_once(const std::string& revision) {
    const std::string what = "the list of files";
    std::string text;
    const auto receive = [&](long /*status*/, std::string_view bytes) {
        text += bytes;
        if (text.size() > max_listing_bytes)
            fail("{} sent more than {} bytes as {}.", hub(), with_commas(max_listing_bytes), what);
    };
    Description ignored;
    const HttpResponse response =
        follow({.url = fmt::format("{}/api/models/{}/revision/{}", settings_.endpoint, model_,
                                   url_segment(revision)),
                .receive = receive,
                .waiting = [&] { report(what, 0, 0); }},
               ignored);
    if (response.status == 404) return {};
    if (response.status != 200) fail_status(response, what);

    const JsonFile info(text, fmt::format("{}'s description of {}", hub(), model_),
                        {.max_bytes = max_listing_bytes});
    Listing listing{info["sha"].text()};
    if (!is_git_id(listing.commit)) info["sha"].refuse("it must be a commit");
    for (const JsonValue& file : info["siblings"].items())
        listing.files.push_back(file["rfilename"].text());
    return listing;
}

void Repository::download(const RemoteFile& file, File& partial) {
    std::uint64_t furthest = partial.size();
    for (int failures = 0; partial.size() < file.size;) {
        try {
            download_once(file, partial);
        } catch (const TransientError& error) {
            // Failures count only in a row without progress, so a flaky connection can finish.
            failures = partial.size() > furthest ? 1 : failures + 1;
            furthest = std::max(furthest, partial.size());
            wait_or_give_up(failures, error);
        }
    }
}

void Repository::download_once(const RemoteFile& file, File& partial) {
    std::uint64_t done = partial.size();
    bool started = false;
    const auto receive = [&](long status, std::string_view bytes) {
        if (!std::exchange(started, true) && status == 200) {  // The server ignored the range.
            partial.clear();
            done = 0;
        }
        if (bytes.size() > file.size - done) {
            partial.clear();
            fail("{} sent more of {} than the {} bytes that it announced. Try again later.", hub(),
                 file.name, with_commas(file.size));
        }
        partial.append(bytes);
        done += bytes.size();
        report(file.name, done, file.size);
    };
    const auto waiting = [&] {
        if (done < file.size) report(file.name, done, file.size);
    };
    report(file.name, done, file.size);
    Description ignored;
    const HttpResponse response = follow({.url = url_of(file.commit, file.name),
                                          .first_byte = done,
                                          .receive = receive,
                                          .waiting = waiting},
                                         ignored);
    if (response.status != 200 && response.status != 206) fail_status(response, file.name);
    if (done < file.size) {
        throw TransientError(fmt::format("{} sent only {} of the {} bytes of {}.", hub(),
                                         with_commas(done), with_commas(file.size), file.name));
    }
}

std::string Repository::url_of(const std::string& revision, const std::string& name) const {
    std::string url =
        fmt::format("{}/{}/resolve/{}", settings_.endpoint, model_, url_segment(revision));
    for (const std::filesystem::path& segment : std::filesystem::path(name))
        url += '/' + url_segment(segment.string());
    return url;
}

// The hub describes a large file in the headers of its redirect to the storage server. So the first
// value of each header is kept, and a HEAD request stops as soon as it has all three.
HttpResponse Repository::follow(HttpRequest request, Description& description) {
    auto& [commit, hash, size] = description;
    for (int redirects = 0; redirects <= max_redirects; ++redirects) {
        HttpResponse response = http_.send(request);
        if (commit.empty()) commit = http_.header("X-Repo-Commit");
        if (hash.empty()) hash = http_.header("X-Linked-ETag");
        if (size.empty()) size = http_.header("X-Linked-Size");
        if (response.redirect.empty()) {
            if (hash.empty()) hash = http_.header("ETag");
            if (size.empty()) size = http_.header("Content-Length");
            return response;
        }
        if (!request.receive && !commit.empty() && !hash.empty() && !size.empty()) return response;
        request.url = response.redirect;
    }
    fail("{} redirects more than {} times. Check HF_ENDPOINT.", hub(), max_redirects);
}

RemoteFile Repository::checked_file(const std::string& name, Description description) const {
    const auto refuse = [&](std::string_view header, std::string_view value) {
        fail("{} gave \"{}\" as the {} of {}. Check that HF_ENDPOINT is a Hugging Face hub.", hub(),
             printable(value), header, name);
    };
    RemoteFile file{name, std::move(description.commit), std::move(description.hash)};
    if (file.hash.starts_with("W/")) file.hash.erase(0, 2);
    std::erase(file.hash, '"');

    // Both become file names in the cache, so they must be nothing but hexadecimal digits.
    if (!is_git_id(file.commit)) refuse("commit", file.commit);
    if (!is_git_id(file.hash) && !is_sha256(file.hash)) refuse("hash", file.hash);

    const std::string& size = description.size;
    const auto [end, error] = std::from_chars(size.data(), size.data() + size.size(), file.size);
    if (error != std::errc() || end != size.data() + size.size()) refuse("size", size);
    return file;
}

void Repository::wait_or_give_up(int failures, const TransientError& error) const {
    if (failures >= settings_.max_attempts)
        fail("{} Try again later; downloads resume.", error.what());
    std::this_thread::sleep_for(settings_.first_retry_delay * (1 << (failures - 1)));
    // Reporting every second lets the progress callback abandon a long wait.
    for (auto left = std::min(error.retry_after, max_retry_after).count(); left > 0; --left) {
        report("waiting for the busy hub", 0, 0);
        std::this_thread::sleep_for(std::chrono::seconds(1));
    }
}

void Repository::fail_status(const HttpResponse& response, const std::string& name) const {
    const std::string reason = http_.header("x-error-message");
    const std::string problem =
        fmt::format("{} answered {} for {} of {}{}.", hub(), response.status, name, model_,
                    reason.empty() ? "" : " (" + printable(reason) + ")");
    if (response.status == 408 || response.status == 429 || response.status >= 500) {
        throw TransientError(problem, response.retry_after);
    }
    if (response.status == 401 || response.status == 403) {
        fail("{} Check the model's name. If it is private or gated, {}.", problem,
             settings_.token.empty() ? "set HF_TOKEN" : "check that your token gives access to it");
    }
    fail("{} Check the model's name and HF_ENDPOINT.", problem);
}

void Repository::report(const std::string& name, std::uint64_t done, std::uint64_t total) const {
    if (progress_) progress_(name, done, total);
}

}  // namespace coild::model
