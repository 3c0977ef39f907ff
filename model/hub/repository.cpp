#include "model/hub/repository.h"

#include <cctype>
#include <charconv>
#include <thread>

#include "model/hub/hash.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

constexpr int max_redirects = 10;
constexpr int max_failures = 4;

std::string url_segment(std::string_view text) {
    std::string segment;
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        const bool plain = std::isalnum(byte) != 0 || c == '-' || c == '_' || c == '.';
        segment += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
    }
    return segment;
}

RemoteFile describe_file(const HttpResponse& response, const std::string& name,
                         const std::string& hub) {
    const auto refuse = [&](std::string_view header, std::string_view value) {
        fail("{} gave \"{}\" as the {} of {}. Check that HF_ENDPOINT is a Hugging Face hub.", hub,
             printable(value), header, name);
    };
    const auto linked_or = [&](const std::string& linked, const std::string& own) {
        return response.header(response.headers.contains(linked) ? linked : own);
    };
    RemoteFile file{.name = name,
                    .commit = response.header("x-repo-commit"),
                    .hash = linked_or("x-linked-etag", "etag")};
    if (file.hash.starts_with("W/")) file.hash.erase(0, 2);
    std::erase(file.hash, '"');

    // Both become names in the cache, so nothing but hexadecimal digits may pass.
    if (!is_git_id(file.commit)) refuse("commit", file.commit);
    if (!is_git_id(file.hash) && !is_sha256(file.hash)) refuse("hash", file.hash);

    const std::string size = linked_or("x-linked-size", "content-length");
    const auto [end, error] = std::from_chars(size.data(), size.data() + size.size(), file.size);
    if (error != std::errc() || end != size.data() + size.size()) refuse("size", size);
    return file;
}

}  // namespace

Repository::Repository(const HubSettings& settings, std::string model, const Progress& progress)
    : settings_(settings), model_(std::move(model)), progress_(progress), http_(settings) {}

std::optional<RemoteFile> Repository::find(const std::string& revision, const std::string& name) {
    for (int failures = 1;; ++failures) {
        try {
            const HttpResponse response =
                follow({.url = url_of(revision, name), .waiting = [&] { report(name, 0, 0); }});
            if (response.status == 404) return std::nullopt;
            if (response.status != 200 && response.redirect.empty()) fail_status(response, name);
            return describe_file(response, name, hub());
        } catch (const TransientError& error) {
            wait_or_give_up(failures, error);
        }
    }
}

void Repository::download(const RemoteFile& file, File& partial) {
    std::uint64_t furthest = partial.size();
    for (int failures = 0; partial.size() < file.size;) {
        try {
            download_once(file, partial);
        } catch (const TransientError& error) {
            // A connection that breaks often but gets further each time will finish.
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
        if (!std::exchange(started, true) && status == 200) {  // The whole file, not the range.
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
    const HttpResponse response = follow({.url = url_of(file.commit, file.name),
                                          .first_byte = done,
                                          .receive = receive,
                                          .waiting = waiting});
    if (response.status != 200 && response.status != 206) fail_status(response, file.name);
    if (done < file.size) {
        throw TransientError(fmt::format("{} sent only {} of the {} bytes of {}.", hub(),
                                         with_commas(done), with_commas(file.size), file.name));
    }
}

std::string Repository::url_of(const std::string& revision, const std::string& name) const {
    return fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, model_, url_segment(revision),
                       url_segment(name));
}

// The hub describes a file in the headers of its redirect to the server that stores the file. So
// the first value of each such header stands, and a HEAD goes no further once it has them all.
HttpResponse Repository::follow(HttpRequest request) {
    std::map<std::string, std::string> described;
    for (int redirects = 0; redirects <= max_redirects; ++redirects) {
        HttpResponse response = http_.send(request);
        for (const char* name : {"x-repo-commit", "x-linked-etag", "x-linked-size"}) {
            if (response.headers.contains(name)) described.emplace(name, response.header(name));
        }
        if (response.redirect.empty() || (!request.receive && described.size() == 3)) {
            for (const auto& [name, value] : described) response.headers[name] = value;
            return response;
        }
        request.url = response.redirect;
    }
    fail("{} redirects more than {} times. Check HF_ENDPOINT.", hub(), max_redirects);
}

void Repository::wait_or_give_up(int failures, const TransientError& error) const {
    if (failures >= max_failures) fail("{} Try again later; downloads resume.", error.what());
    std::this_thread::sleep_for(settings_.first_retry_delay * (1 << (failures - 1)));
}

void Repository::fail_status(const HttpResponse& response, const std::string& name) const {
    const std::string reason = response.header("x-error-message");
    const std::string problem =
        fmt::format("{} answered {} for {} of {}{}.", hub(), response.status, name, model_,
                    reason.empty() ? "" : " (" + printable(reason) + ")");
    if (response.status == 408 || response.status == 429 || response.status >= 500) {
        throw TransientError(problem);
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
