// The outer layer of docs/pack-format.md: a header, a table, and named sections that each have a
// hash. The kernel cache keeps its entries in it too.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/io/file.h"
#include "pipe/disk/atomic_file.h"

namespace coild::pipe {

class WorkerPool;

inline constexpr std::string_view pack_magic = "COILPACK";
inline constexpr std::uint32_t pack_version = 1;

/// Whether the file starts like a pack or, should it be missing or damaged, is named like one.
bool is_pack(const std::filesystem::path& path);

struct Section {
    std::string name;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
    std::uint64_t hash = 0;
};

/// Every member is safe to call from several threads. Damage is thrown as std::runtime_error, with
/// the section's name.
class Container {
public:
    /// Checks the header, the table and the file's length, and reads no section.
    explicit Container(const std::filesystem::path& path);

    const model::File& file() const { return file_; }
    const std::vector<Section>& sections() const { return sections_; }
    bool contains(std::string_view name) const { return by_name_.contains(name); }
    const Section& section(std::string_view name) const;

    /// Checks every byte of the file, with little of it in memory at a time.
    void verify(WorkerPool& workers) const;

    /// Reads and checks a section of at most 256 MiB.
    std::string read(std::string_view name) const;

    /// Reads and checks a section from the disk itself, in case the page cache's copy is damaged.
    void read_from_disk(const Section& section, std::span<std::byte> out) const;

private:
    void read_table();
    void verify_section(std::size_t index) const;
    void check_hash(const Section& section, std::uint64_t hash) const;
    [[noreturn]] void refuse(std::string_view problem) const;

    model::File file_;
    std::uint64_t table_end_ = 0;
    std::vector<Section> sections_;
    std::map<std::string, std::size_t, std::less<>> by_name_;
};

/// Takes the sections one at a time. The file appears whole, at commit(), or not at all.
class ContainerWriter {
public:
    /// The table comes first in the file, so the names must be known from the start, in order.
    ContainerWriter(std::filesystem::path path, const std::vector<std::string>& names);

    void add(std::string_view name, std::string_view content);
    void commit();

private:
    std::string header_and_table() const;

    AtomicFile file_;
    std::vector<Section> sections_;
    std::size_t added_ = 0;
};

}  // namespace coild::pipe
