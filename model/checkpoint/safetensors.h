// A safetensors file is 8 bytes that give the length of a JSON header, the header, and the tensors'
// data with no gaps. A sharded checkpoint adds an index that says which file has which tensor.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "model/checkpoint/checkpoint.h"
#include "model/io/file.h"

namespace coild::model {

inline constexpr const char* safetensors_file = "model.safetensors";
inline constexpr const char* safetensors_index_file = "model.safetensors.index.json";

struct StoredTensor {
    std::string name;
    std::string dtype;
    const Format* format = nullptr;  ///< Null if coild cannot read the dtype.
    std::vector<std::uint64_t> shape;
    std::uint64_t begin = 0;  ///< In bytes from the start of the file, like `end`.
    std::uint64_t end = 0;
};

/// Throws unless the header's tensors are as long as their shapes say and cover the file exactly.
std::vector<StoredTensor> read_safetensors_header(const File& file);

/// Returns the names of each shard's tensors. The shards' names have no folder in them.
std::map<std::string, std::vector<std::string>> read_safetensors_index(
    const std::filesystem::path& path);

}  // namespace coild::model
