#include "pipe/disk/container.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <memory>

#include "model/io/error.h"
#include "pipe/async/worker_pool.h"
#include "pipe/disk/mapping.h"

namespace coild::pipe {
namespace {

static_assert(std::endian::native == std::endian::little, "Numbers are stored without swapping.");

constexpr std::size_t header_bytes = 24;
constexpr std::size_t entry_bytes_before_name = 28;
constexpr std::uint64_t section_alignment = 256;
constexpr std::uint32_t max_table_bytes = 16 << 20;
constexpr std::uint64_t max_read_bytes = 256 << 20;
constexpr std::uint64_t window_bytes = 16 << 20;

template <typename Number>
void put_number(std::string& out, Number number) {
    out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

/// Removes a number from the front of `in`, which must be long enough.
template <typename Number>
Number take_number(std::string_view& in) {
    Number number{};
    std::memcpy(&number, in.data(), sizeof number);
    in.remove_prefix(sizeof number);
    return number;
}

std::string read_range(const model::File& file, std::uint64_t offset, std::size_t bytes) {
    std::string content(bytes, '\0');
    file.read(offset, std::as_writable_bytes(std::span(content)));
    return content;
}

/// Reads past the page cache. Returns false if the file system cannot, as tmpfs cannot.
bool read_direct(const model::File& file, std::uint64_t offset, std::span<std::byte> out) {
    struct alignas(1 << 16) Chunk {
        std::byte bytes[1 << 20];
    };
    const auto chunk = std::make_unique_for_overwrite<Chunk>();
    // This opens the same file again even if another has taken its name since.
    const std::string self = fmt::format("/proc/self/fd/{}", file.descriptor());
    const int direct = ::open(self.c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC);
    if (direct < 0) return false;
    while (!out.empty()) {
        const std::size_t lead = offset % alignof(Chunk);
        const ssize_t got =
            ::pread(direct, chunk->bytes, sizeof(Chunk), static_cast<off_t>(offset - lead));
        if (got <= static_cast<ssize_t>(lead)) break;
        const std::size_t taken = std::min(out.size(), got - lead);
        std::memcpy(out.data(), chunk->bytes + lead, taken);
        offset += taken;
        out = out.subspan(taken);
    }
    ::close(direct);
    return out.empty();
}

}  // namespace

bool is_pack(const std::filesystem::path& path) {
    std::error_code missing;
    const auto status = std::filesystem::status(path, missing);
    if (path.extension() == ".pack") return !is_directory(status);
    if (!is_regular_file(status)) return false;
    std::string start(pack_magic.size(), '\0');
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
    return start == pack_magic;
}

Container::Container(const std::filesystem::path& path) : file_(path) {
    read_table();
    const std::uint64_t size = file_.size();
    std::uint64_t end = table_end_;
    for (const Section& section : sections_) {
        const std::string name = model::printable(section.name);
        if (section.offset < end || section.offset % section_alignment != 0 ||
            section.bytes > UINT64_MAX - section.offset)
            refuse(fmt::format("is damaged: section {} is out of place", name));
        if (!by_name_.try_emplace(section.name, by_name_.size()).second)
            refuse(fmt::format("is damaged: it has section {} twice", name));
        end = section.offset + section.bytes;
        if (end <= size) continue;
        refuse(fmt::format("is cut short: section {} ends at byte {} but the file has {}", name,
                           model::with_commas(end), model::with_commas(size)));
    }
    if (end != size) {
        refuse(fmt::format("is damaged: its last section ends at byte {} but the file has {}",
                           model::with_commas(end), model::with_commas(size)));
    }
}

void Container::read_table() {
    const std::uint64_t size = file_.size();
    const std::string header = read_range(file_, 0, std::min<std::uint64_t>(size, header_bytes));
    if (!pack_magic.starts_with(header.substr(0, pack_magic.size())))
        refuse(fmt::format("is not a pack: its header does not start with {}", pack_magic));
    if (size < header_bytes) refuse("is cut short within its header");

    std::string_view rest = std::string_view(header).substr(pack_magic.size());
    if (const auto version = take_number<std::uint32_t>(rest); version != pack_version) {
        model::fail("{}: its header gives format version {}, and this coild reads version {}.",
                    file_.path().string(), version, pack_version);
    }
    const auto table_bytes = take_number<std::uint32_t>(rest);
    const auto hash = take_number<std::uint64_t>(rest);
    table_end_ = header_bytes + std::uint64_t{table_bytes};
    if (table_bytes > max_table_bytes)
        refuse("is damaged: its table of sections is above the limit of 16 MiB");
    if (size < table_end_) refuse("is cut short within its table of sections");
    const std::string table = read_range(file_, header_bytes, table_bytes);
    if (XXH3_64bits(table.data(), table.size()) != hash)
        refuse("is damaged: its table of sections does not match its hash");

    for (rest = table; !rest.empty();) {
        constexpr std::string_view unfinished = "is damaged: its table ends within an entry";
        if (rest.size() < entry_bytes_before_name) refuse(unfinished);
        Section& section = sections_.emplace_back();
        for (std::uint64_t* number : {&section.offset, &section.bytes, &section.hash})
            *number = take_number<std::uint64_t>(rest);
        const auto name_bytes = take_number<std::uint32_t>(rest);
        if (rest.size() < name_bytes) refuse(unfinished);
        section.name = rest.substr(0, name_bytes);
        rest.remove_prefix(name_bytes);
    }
}

const Section& Container::section(std::string_view name) const {
    const auto found = by_name_.find(name);
    if (found == by_name_.end()) refuse(fmt::format("has no section {}", model::printable(name)));
    return sections_[found->second];
}

void Container::verify(WorkerPool& workers) const {
    workers.for_each(sections_.size(), [this](std::size_t index) { verify_section(index); });
}

void Container::verify_section(std::size_t index) const {
    const Section& section = sections_[index];
    const std::uint64_t end = section.offset + section.bytes;
    const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                         &XXH3_freeState);
    if (XXH3_64bits_reset(state.get()) != XXH_OK) throw std::bad_alloc();

    std::uint64_t at =
        index == 0 ? table_end_ : sections_[index - 1].offset + sections_[index - 1].bytes;
    for (; at < end; at += window_bytes) {
        const Mapping window(file_, at, std::min(window_bytes, end - at));
        const std::size_t gap = std::clamp(section.offset, at, at + window.bytes().size()) - at;
        const auto is_zero = [](std::byte byte) { return byte == std::byte{}; };
        if (!std::ranges::all_of(window.bytes().first(gap), is_zero)) {
            refuse(fmt::format("is damaged: the padding before section {} is not zero",
                               model::printable(section.name)));
        }
        XXH3_64bits_update(state.get(), window.bytes().data() + gap, window.bytes().size() - gap);
    }
    check_hash(section, XXH3_64bits_digest(state.get()));
}

std::string Container::read(std::string_view name) const {
    const Section& found = section(name);
    if (found.bytes > max_read_bytes)
        refuse(fmt::format("has a section {} above the limit of 256 MiB", model::printable(name)));
    std::string content = read_range(file_, found.offset, found.bytes);
    check_hash(found, XXH3_64bits(content.data(), content.size()));
    return content;
}

void Container::read_from_disk(const Section& section, std::span<std::byte> out) const {
    if (out.size() != section.bytes) throw std::logic_error("A section is read whole.");
    if (!read_direct(file_, section.offset, out)) file_.read(section.offset, out);
    check_hash(section, XXH3_64bits(out.data(), out.size()));
}

void Container::check_hash(const Section& section, std::uint64_t hash) const {
    if (hash == section.hash) return;
    refuse(fmt::format("is damaged: section {} does not match its hash",
                       model::printable(section.name)));
}

void Container::refuse(std::string_view problem) const {
    model::fail("{} {}.", file_.path().string(), problem);
}

ContainerWriter::ContainerWriter(std::filesystem::path path, const std::vector<std::string>& names)
    : file_(std::move(path)) {
    for (const std::string& name : names) sections_.push_back({name});
    file_.append(header_and_table());
}

void ContainerWriter::add(std::string_view name, std::string_view content) {
    Section& section = sections_.at(added_++);
    if (section.name != name) throw std::logic_error("A section is out of its announced order.");
    file_.append(std::string(-file_.size() % section_alignment, '\0'));
    section.offset = file_.size();
    section.bytes = content.size();
    section.hash = XXH3_64bits(content.data(), content.size());
    file_.append(content);
}

void ContainerWriter::commit() {
    if (added_ != sections_.size()) throw std::logic_error("An announced section is missing.");
    file_.commit(header_and_table());
}

std::string ContainerWriter::header_and_table() const {
    std::string table;
    for (const Section& section : sections_) {
        for (const std::uint64_t number : {section.offset, section.bytes, section.hash})
            put_number(table, number);
        put_number(table, static_cast<std::uint32_t>(section.name.size()));
        table += section.name;
    }
    std::string header(pack_magic);
    put_number(header, pack_version);
    put_number(header, static_cast<std::uint32_t>(table.size()));
    put_number<std::uint64_t>(header, XXH3_64bits(table.data(), table.size()));
    return header + table;
}

}  // namespace coild::pipe
