// The checkpoint that one safetensors file makes, or the shards in a folder.
#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>

#include "model/checkpoint/checkpoint.h"
#include "model/checkpoint/safetensors.h"
#include "model/io/error.h"
#include "model/io/file.h"

namespace coild::model {
namespace {

static_assert(std::endian::native == std::endian::little, "Tensors are read without swapping.");

struct SafetensorsFiles final : TensorSource {
    struct Entry {
        std::size_t file;
        Element element;
        const StoredTensor& tensor;
    };

    std::filesystem::path folder;
    std::vector<File> files;
    std::unordered_map<std::string, std::pair<std::size_t, StoredTensor>> tensors;

    explicit SafetensorsFiles(std::filesystem::path from);
    bool contains(const std::string& name) const override { return tensors.contains(name); }
    TensorInfo info(const std::string& name) const override;
    void read(const std::string& name, std::uint64_t first, std::span<float> out) const override;

    void add(const std::string& file_name) {
        const File& file = files.emplace_back(folder / file_name);
        for (const StoredTensor& tensor : read_safetensors_header(file)) {
            const auto [other, added] = tensors.try_emplace(tensor.name, files.size() - 1, tensor);
            if (!added) {
                fail("{} is in both {} and {}. They may be shards of different models.",
                     printable(tensor.name), files[other->second.first].path().string(), file_name);
            }
        }
    }

    Entry find(const std::string& name) const {
        const auto found = tensors.find(name);
        if (found == tensors.end()) {
            fail(
                "The weights in {} have no tensor {}. Check that they belong with its config.json.",
                folder.string(), name);
        }
        const auto& [file, tensor] = found->second;
        if (!tensor.element) {
            fail("{}: {} has the type {}; coild reads F32, F16 and BF16.",
                 files[file].path().string(), name, printable(tensor.dtype));
        }
        return {file, *tensor.element, tensor};
    }
};

SafetensorsFiles::SafetensorsFiles(std::filesystem::path from) : folder(std::move(from)) {
    if (std::filesystem::exists(folder) && !std::filesystem::is_directory(folder)) {
        const std::string name = folder.filename();
        folder = folder.parent_path();
        add(name);
        return;
    }
    if (std::filesystem::exists(folder / safetensors_file)) {
        add(safetensors_file);
        return;
    }
    const std::filesystem::path index = folder / safetensors_index_file;
    if (!std::filesystem::exists(index)) {
        fail(
            "{} has neither {} nor {}. Weights in another format must be converted to safetensors.",
            folder.string(), safetensors_file, safetensors_index_file);
    }
    for (const auto& [shard, names] : read_safetensors_index(index)) {
        add(shard);
        for (const std::string& name : names) {
            const auto found = tensors.find(name);
            if (found == tensors.end() || found->second.first + 1 != files.size()) {
                fail("{} puts {} in {}, which does not have it. They may be of different models.",
                     index.string(), printable(name), shard);
            }
        }
    }
}

TensorInfo SafetensorsFiles::info(const std::string& name) const {
    const Entry entry = find(name);
    return {entry.element, entry.tensor.shape};
}

void SafetensorsFiles::read(const std::string& name, std::uint64_t first,
                            std::span<float> out) const {
    const Entry entry = find(name);
    const File& file = files[entry.file];
    const std::uint64_t stride = element_bytes(entry.element);
    const std::uint64_t count = (entry.tensor.end - entry.tensor.begin) / stride;
    check_element_range(name, count, first, out.size());
    const std::uint64_t offset = entry.tensor.begin + first * stride;
    if (entry.element == Element::f32) {
        file.read(offset, std::as_writable_bytes(out));
        return file.require_unchanged();
    }

    std::array<std::uint16_t, 8192> buffer;
    for (std::size_t done = 0; done < out.size(); done += buffer.size()) {
        const auto narrow = std::span(buffer).first(std::min(buffer.size(), out.size() - done));
        file.read(offset + done * stride, std::as_writable_bytes(narrow));
        if (entry.element == Element::f16) {
            std::transform(narrow.begin(), narrow.end(), &out[done], widen_f16);
        } else {
            std::transform(narrow.begin(), narrow.end(), &out[done], widen_bf16);
        }
    }
    file.require_unchanged();
}

}  // namespace

Checkpoint::Checkpoint(const std::filesystem::path& folder)
    : source_(std::make_shared<SafetensorsFiles>(folder)) {}

NamedTensors open_safetensors(const std::filesystem::path& path) {
    const auto files = std::make_shared<SafetensorsFiles>(path);
    NamedTensors result{Checkpoint(files)};
    for (const auto& [name, tensor] : files->tensors) result.names.insert(name);
    return result;
}

}  // namespace coild::model
