// The targets that read the cache folder, where a damaged file must only be a miss.
#include <spdlog/spdlog.h>

#include <sstream>

#include "pipe/compile/tuning.h"
#include "pipe/disk/prefix_store.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/targets.h"

namespace coild::tests {
namespace {

bool is_prefix_name(std::string_view name) {
    return !name.empty() && name.size() < 64 &&
           name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") == std::string::npos;
}

std::map<std::string, std::string> files_in_cache(const std::filesystem::path& folder) {
    std::map<std::string, std::string> files;
    for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder))
        files[path.filename()] = read_file(path);
    return files;
}

/// "NAME OFFSET TEXT" writes over a file or makes one, "NAME OFFSET" cuts or pads it there, and
/// "NAME 0 OTHER" replaces it with another file.
void damage_prefixes(const std::filesystem::path& folder, const std::string& edits) {
    std::map<std::string, std::string> files = files_in_cache(folder);
    std::istringstream lines(edits);
    for (std::string line; std::getline(lines, line);) {
        std::string name, text;
        std::uint16_t offset = 0;
        std::istringstream(line) >> name >> offset >> text;
        if (!is_prefix_name(name)) continue;
        std::string& file = files[name];
        if (offset == 0 && files.contains(text)) {
            file = files[text];
        } else {
            if (text.empty() || offset > file.size()) file.resize(offset);
            file.replace(offset, text.size(), text);
        }
        write_file(folder / name, file);
    }
}

}  // namespace

/// Edits to the store's files, and then the contents that it is given before those edits. A miss
/// refuses the input, once all have been read.
void fuzz_prefixes(std::string_view input) {
    constexpr std::uint64_t max_bytes = 32 << 10;
    spdlog::set_level(spdlog::level::err);
    const TemporaryFolder folder;
    std::map<std::string, std::string> contents;
    pipe::PrefixStore first(folder.path(), max_bytes, {});
    for (const auto& [name, part] : parts_of(input)) {
        if (!is_prefix_name(name)) continue;
        const std::string& content = contents[name] = part.text + part.filler;
        expect(first.write(name, std::as_bytes(std::span(content))), "a prefix is written");
    }
    const std::map<std::string, std::string> written = files_in_cache(folder.path());
    damage_prefixes(folder.path(), texts_of(input)[""]);

    pipe::PrefixStore second(folder.path(), max_bytes, {});
    const std::map<std::string, std::string> found = files_in_cache(folder.path());
    std::uint64_t bytes = 0;
    for (const auto& [name, file] : found) bytes += file.size();
    expect(bytes <= max_bytes, "a store starts within its limit");

    bool has_missed = false;
    for (const auto& [name, content] : contents) {
        const bool is_intact =
            written.contains(name) && found.contains(name) && written.at(name) == found.at(name);
        std::string out(content.size(), '\0');
        const bool is_hit = second.read(name, std::as_writable_bytes(std::span(out)));
        expect(is_hit == is_intact, "a file is a hit exactly if it is intact");
        expect(!is_hit || out == content, "a hit has what was written");
        expect(second.has(name) == is_hit && exists(folder.path() / name) == is_hit,
               "only a miss is removed");
        has_missed = has_missed || !is_hit;
    }
    second.clear();
    expect(is_empty(folder.path()), "clearing leaves no file");
    if (has_missed) throw std::runtime_error("A prefix is lost.");
}

/// A file that `coild tune` has stored, for the CPU's kernels. One that is passed over is refused.
void fuzz_tuning(std::string_view input) {
    static const TemporaryFolder folder;
    spdlog::set_level(spdlog::level::err);
    const std::filesystem::path path = folder.path() / "tuning.json";
    write_file(path, input);
    const pipe::Layout layout;
    const std::optional<pipe::Defines> tuning = pipe::read_tuning(path, layout);
    if (!tuning) throw std::runtime_error("The tuning is passed over.");
    // Names and values become the compiler's options.
    for (const auto& [name, value] : *tuning)
        expect(name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == std::string::npos &&
                   value <= 1 << 16,
               "a tuning has only macros and small values");
    write_file(path, pipe::tuning_json(*tuning));
    expect(pipe::read_tuning(path, layout) == tuning, "a tuning reads back as it was stored");
}

}  // namespace coild::tests
