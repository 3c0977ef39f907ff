// The checkpoint that one safetensors file makes, or the shards in a folder.
#include <algorithm>
#include <array>
#include <unordered_map>

#include "model/checkpoint/checkpoint.h"
#include "model/checkpoint/expert_stacks.h"
#include "model/checkpoint/gpt_oss_tensors.h"
#include "model/checkpoint/read_blocks.h"
#include "model/checkpoint/safetensors.h"
#include "model/io/error.h"
#include "model/io/file.h"

namespace coild::model {
namespace {

struct SafetensorsFiles final : TensorSource {
    struct Entry {
        std::size_t file;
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

    Entry find_any(const std::string& name) const {
        const auto found = tensors.find(name);
        if (found == tensors.end()) {
            fail(
                "The weights in {} have no tensor {}. Check that they belong with its config.json.",
                folder.string(), name);
        }
        return {found->second.first, found->second.second};
    }

    Entry find(const std::string& name) const {
        const Entry entry = find_any(name);
        if (entry.tensor.format == nullptr) {
            fail("{}: {} has the type {}; coild reads F32, F16 and BF16.",
                 files[entry.file].path().string(), name, printable(entry.tensor.dtype));
        }
        return entry;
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
    std::vector<std::uint64_t> shape = entry.tensor.shape;
    // A depthwise convolution is [width, 1, taps] here, and [width, taps] in a graph.
    if (shape.size() == 3 && shape[1] == 1 && name.find(".conv") != std::string::npos)
        shape.erase(shape.begin() + 1);
    return {entry.tensor.format, shape};
}

void SafetensorsFiles::read(const std::string& name, std::uint64_t first,
                            std::span<float> out) const {
    const Entry entry = find(name);
    const File& file = files[entry.file];
    const FileCodec& codec = *entry.tensor.format->file;
    check_element_range(name, (entry.tensor.end - entry.tensor.begin) / codec.bytes, first,
                        out.size());
    read_elements(file, entry.tensor.begin, codec, first, out);
    file.require_unchanged();
}

ByteTensor find_bytes(const std::shared_ptr<const SafetensorsFiles>& files,
                      const std::string& name) {
    const SafetensorsFiles::Entry entry = files->find_any(name);
    if (entry.tensor.dtype != "U8")
        fail("{} has the type {}, and not U8.", printable(name), printable(entry.tensor.dtype));
    return {entry.tensor.shape, [files, entry](std::uint64_t first, std::span<std::uint8_t> out) {
                const File& file = files->files[entry.file];
                file.read(entry.tensor.begin + first, std::as_writable_bytes(out));
                file.require_unchanged();
            }};
}

}  // namespace

Checkpoint::Checkpoint(const std::filesystem::path& folder)
    : Checkpoint(open_safetensors(folder).checkpoint) {}

NamedTensors open_safetensors(const std::filesystem::path& path) {
    const auto files = std::make_shared<SafetensorsFiles>(path);
    NamedTensors result{Checkpoint(files)};
    for (const auto& [name, tensor] : files->tensors) result.names.insert(name);
    // The order matters, as the wrapper for expert stacks does not forward read_quants.
    return with_gpt_oss_stacks(with_expert_stacks(std::move(result)),
                               std::bind_front(find_bytes, files));
}

}  // namespace coild::model
