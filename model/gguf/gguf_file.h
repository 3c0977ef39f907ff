// A GGUF file is a header of typed metadata and tensor descriptions, then the tensors' aligned
// data.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/io/file.h"
#include "model/quant/format.h"

namespace coild::model {

inline constexpr std::string_view gguf_magic = "GGUF";

/// One value or a list of them. A flag is the number 0 or 1.
struct GgufValue {
    std::vector<double> numbers;
    std::vector<std::string> texts;
};

/// Asking for a value that is missing or of another type throws an error that names its key.
struct GgufMetadata {
    std::string origin;
    std::map<std::string, GgufValue> values;

    bool has(const std::string& key) const { return values.contains(key); }
    const std::string& text(const std::string& key) const;
    double number(const std::string& key) const;
    std::int64_t integer(const std::string& key, std::int64_t min, std::int64_t max) const;
    bool flag(const std::string& key, bool if_left_out) const;
    const std::vector<std::string>& texts(const std::string& key) const;
    const std::vector<double>& numbers(const std::string& key, std::size_t count) const;

    /// Throws "<file>: <key> is <value>; <reason>."
    [[noreturn]] void refuse(const std::string& key, std::string_view reason) const;
};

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
