#include "model/checkpoint/safetensors.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "model/io/error.h"
#include "model/io/json_file.h"

namespace coild::model {
namespace {

constexpr std::uint64_t length_bytes = 8;
constexpr JsonLimits header_limits{.max_bytes = 32 << 20};
constexpr std::size_t max_shards = 512;

// A file outside the hub's cache may be its owner's only copy.
std::string_view way_out_for(const File& file) {
    const bool is_cached = file.path().parent_path().parent_path().filename() == "snapshots";
    return is_cached ? "Delete it to download it again."
                     : "Check that it is the right file, and that it was written to the end.";
}

std::string read_header_text(const File& file) {
    const std::string path = file.path().string();
    const std::string_view way_out = way_out_for(file);
    const std::uint64_t size = file.size();
    if (size < length_bytes) fail("{} is cut short: it has only {} bytes. {}", path, size, way_out);

    std::uint64_t length = 0;
    const auto first_bytes = std::as_writable_bytes(std::span(&length, 1));
    file.read(0, first_bytes);
    if (std::ranges::equal(first_bytes, std::as_bytes(std::span("version ", length_bytes)))) {
        fail("{} is a Git LFS pointer, not the weights. Run `git lfs pull` in its folder.", path);
    }
    if (length > header_limits.max_bytes) {
        fail("{} is not a safetensors file: its header claims {} bytes and the limit is {}. {}",
             path, with_commas(length), with_commas(header_limits.max_bytes), way_out);
    }
    if (length_bytes + length > size) {
        fail("{} is cut short: its header ends at byte {} but the file has {}. {}", path,
             with_commas(length_bytes + length), with_commas(size), way_out);
    }
    std::string text(length, '\0');
    file.read(length_bytes, std::as_writable_bytes(std::span(text)));
    return text;
}

const Format* format_of_dtype(std::string_view dtype) {
    for (const Format& format : all_formats())
        if (format.file_name == dtype && !format.is_quantized()) return &format;
    return nullptr;
}

StoredTensor read_header_entry(std::string_view name, JsonValue entry, std::uint64_t data_begin) {
    constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();
    StoredTensor tensor{.name = std::string(name), .dtype = entry["dtype"].text()};
    tensor.format = format_of_dtype(tensor.dtype);

    const std::vector<JsonValue> offsets = entry["data_offsets"].items();
    if (offsets.size() != 2) entry["data_offsets"].refuse("it must be a start and an end");
    tensor.begin = data_begin + offsets[0].integer(0, largest);
    tensor.end = data_begin + offsets[1].integer(0, largest);
    if (tensor.end < tensor.begin) entry["data_offsets"].refuse("it ends before it starts");

    std::uint64_t bytes = tensor.format != nullptr ? tensor.format->file->bytes : 1;
    for (const JsonValue& length : entry["shape"].items()) {
        tensor.shape.push_back(length.integer(0, largest));
        if (__builtin_mul_overflow(bytes, tensor.shape.back(), &bytes)) {
            entry["shape"].refuse("no file can hold that many elements");
        }
    }
    if ((tensor.format != nullptr || tensor.dtype == "U8") && bytes != tensor.end - tensor.begin) {
        entry["shape"].refuse(fmt::format("in {} that takes {} bytes, but data_offsets spans {}",
                                          tensor.dtype, with_commas(bytes),
                                          with_commas(tensor.end - tensor.begin)));
    }
    return tensor;
}

}  // namespace

std::vector<StoredTensor> read_safetensors_header(const File& file) {
    const std::string path = file.path().string();
    const std::string_view way_out = way_out_for(file);
    const std::string text = read_header_text(file);
    const JsonFile header(text, "The header of " + path, header_limits);
    const std::uint64_t data_begin = length_bytes + text.size();

    std::vector<StoredTensor> tensors;
    for (const auto& [name, entry] : header.root().members()) {
        if (name != "__metadata__") tensors.push_back(read_header_entry(name, entry, data_begin));
    }
    std::sort(tensors.begin(), tensors.end(), [](const StoredTensor& a, const StoredTensor& b) {
        return std::tie(a.begin, a.end) < std::tie(b.begin, b.end);
    });

    const std::uint64_t size = file.size();
    std::uint64_t covered = data_begin;
    for (const StoredTensor& tensor : tensors) {
        if (tensor.begin != covered) {
            fail("{} is damaged: {} starts at byte {} but what comes before it ends at {}. {}",
                 path, printable(tensor.name), with_commas(tensor.begin), with_commas(covered),
                 way_out);
        }
        if (tensor.end > size) {
            fail("{} is cut short: {} ends at byte {} but the file has {}. {}", path,
                 printable(tensor.name), with_commas(tensor.end), with_commas(size), way_out);
        }
        covered = tensor.end;
    }
    if (covered != size) {
        fail("{} is damaged: its tensors end at byte {} but the file has {}. {}", path,
             with_commas(covered), with_commas(size), way_out);
    }
    return tensors;
}

std::map<std::string, std::vector<std::string>> read_safetensors_index(
    const std::filesystem::path& path) {
    const JsonFile index(path);
    std::map<std::string, std::vector<std::string>> shards;
    for (const auto& [tensor, shard] : index["weight_map"].members()) {
        const std::string& name = shard.text();
        if (!name.ends_with(".safetensors") || name.find('/') != std::string::npos ||
            printable(name) != name) {
            shard.refuse("it must name a .safetensors file in the same folder");
        }
        shards[name].emplace_back(tensor);
    }
    if (shards.empty() || shards.size() > max_shards) {
        fail("{} names {} shards; coild reads from 1 to {}.", path.string(), shards.size(),
             max_shards);
    }
    return shards;
}

}  // namespace coild::model
