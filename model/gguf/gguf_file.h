// A GGUF file is a header of typed metadata and tensor descriptions, then the tensors' aligned
// data.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/gguf/gguf_metadata.h"
#include "model/io/file.h"
#include "model/quant/format.h"

namespace coild::model {

inline constexpr std::string_view gguf_magic = "GGUF";

struct GgufTensor {
    const Format* format = nullptr;
    std::vector<std::uint64_t> shape;  ///< Slowest first, which is the reverse of the file's order.
    std::uint64_t elements = 1;
    std::uint64_t begin = 0;  ///< In bytes from the start of its file.
    std::shared_ptr<const File> file;
};

struct GgufHeader {
    GgufMetadata metadata;
    std::map<std::string, GgufTensor> tensors;
};

/// Throws unless every tensor is of a type that coild reads and lies within its file. If the file
/// is a part of a split model, this is the header of the whole model.
GgufHeader read_gguf_header(const std::filesystem::path& path);

}  // namespace coild::model
