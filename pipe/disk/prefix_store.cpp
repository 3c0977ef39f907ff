#include "pipe/disk/prefix_store.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include <spdlog/spdlog.h>
#include <xxhash.h>

#include "model/io/error.h"
#include "model/io/file.h"

namespace coild::pipe {
namespace {

namespace fs = std::filesystem;

std::uint64_t file_hash(const std::string& name, std::span<const std::byte> content) {
    return XXH3_64bits_withSeed(content.data(), content.size(),
                                XXH3_64bits(name.data(), name.size()));
}

}  // namespace

PrefixStore::PrefixStore(fs::path folder, std::uint64_t max_bytes, Lane lane)
    : folder_(std::move(folder)), max_bytes_(max_bytes), lane_(std::move(lane)) {
    std::vector<std::tuple<fs::file_time_type, std::string, std::uint64_t>> files;
    try {
        fs::create_directories(folder_);
        // Keys and values give away the text that they were made from.
        fs::permissions(folder_, fs::perms::owner_all);
        for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
            std::error_code gone;
            const std::uint64_t size = entry.file_size(gone);
            if (!gone)
                files.emplace_back(entry.last_write_time(gone), entry.path().filename(), size);
        }
    } catch (const fs::filesystem_error& error) {
        model::fail("Cannot use {} for the disk cache: {}. Choose another --cache-folder.",
                    folder_.string(), error.code().message());
    }
    std::ranges::sort(files);
    for (const auto& [time, name, size] : files)
        add(name, disk_bytes(size - std::min(size, sizeof(std::uint64_t))));
    make_room(0);
}

std::uint64_t PrefixStore::disk_bytes(std::uint64_t content_bytes) {
    constexpr std::uint64_t page = 4096;
    return (content_bytes + sizeof(std::uint64_t) + page - 1) / page * page;
}

bool PrefixStore::has(const std::string& name) const {
    const std::lock_guard lock(mutex_);
    return entries_.contains(name);
}

bool PrefixStore::read(const std::string& name, std::span<std::byte> out) {
    try {
        const model::File file(folder_ / name);
        std::uint64_t hash = 0;
        if (file.size() == out.size() + sizeof hash) {
            file.read(0, out);
            file.read(out.size(), std::as_writable_bytes(std::span(&hash, 1)));
            if (hash == file_hash(name, out)) return true;
        }
        spdlog::warn("{} is damaged, so its part of a prompt is computed again.",
                     file.path().string());
    } catch (const std::runtime_error& error) {
        spdlog::warn("Part of a prompt is computed again. {}", error.what());
    }
    remove(name);
    return false;
}

// There is no fsync, since a file that a crash cuts short fails its hash.
bool PrefixStore::write(const std::string& name, std::span<const std::byte> content) {
    remove(name);
    make_room(disk_bytes(content.size()));
    try {
        const std::uint64_t hash = file_hash(name, content);
        model::File file(folder_ / name, model::File::Mode::append);
        file.append({reinterpret_cast<const char*>(content.data()), content.size()});
        file.append({reinterpret_cast<const char*>(&hash), sizeof hash});
    } catch (const std::runtime_error& error) {
        spdlog::warn("A prompt cannot be kept in the disk cache. {}", error.what());
        remove(name);
        return false;
    }
    add(name, disk_bytes(content.size()));
    return true;
}

void PrefixStore::touch(std::span<const std::string> names) {
    for (auto name = names.rbegin(); name != names.rend(); ++name) {
        const auto found = entries_.find(*name);
        if (found == entries_.end()) continue;
        by_use_.splice(by_use_.end(), by_use_, found->second.place);
        std::error_code ignored;
        fs::last_write_time(folder_ / *name, fs::file_time_type::clock::now(), ignored);
    }
}

void PrefixStore::clear() {
    make_room(max_bytes_);
}

void PrefixStore::add(const std::string& name, std::uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    entries_.emplace(name, Entry{bytes, by_use_.insert(by_use_.end(), name)});
    bytes_ += bytes;
}

void PrefixStore::remove(const std::string& name) {
    std::error_code ignored;
    fs::remove(folder_ / name, ignored);
    const std::lock_guard lock(mutex_);
    if (const auto entry = entries_.extract(name)) {
        bytes_ -= entry.mapped().bytes;
        by_use_.erase(entry.mapped().place);
    }
}

void PrefixStore::make_room(std::uint64_t bytes) {
    while (!by_use_.empty() && bytes_ + bytes > max_bytes_) remove(std::string(by_use_.front()));
}

}  // namespace coild::pipe
