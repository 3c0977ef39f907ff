#include "model/gguf/gguf_file.h"

#include <algorithm>
#include <cstring>

#include "model/gguf/gguf_parts.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

constexpr std::uint64_t max_gguf_header_bytes = 64 << 20;
constexpr std::uint64_t max_gguf_entries = 1 << 16;  ///< Of keys, and of tensors.
constexpr std::uint64_t max_gguf_list = 1 << 22;
constexpr std::uint32_t max_gguf_dimensions = 4;

/// Reads the header from front to back, through a buffer.
class HeaderReader {
public:
    explicit HeaderReader(const File& file) : file_(file), size_(file.size()) {}

    std::uint64_t offset() const { return offset_; }

    /// The view lasts until the next call.
    std::string_view bytes(std::uint64_t count) {
        if (count > size_ - offset_) {
            fail("{} is cut short or damaged: its header goes on past the file's {} bytes.",
                 file_.path().string(), with_commas(size_));
        }
        within(offset_ + count, max_gguf_header_bytes, "bytes in its header");
        if (offset_ + count > buffer_begin_ + buffer_.size()) {
            buffer_begin_ = offset_;
            buffer_.resize(std::clamp<std::uint64_t>(1 << 16, count, size_ - offset_));
            file_.read(offset_, std::as_writable_bytes(std::span(buffer_)));
        }
        const std::uint64_t begin = std::exchange(offset_, offset_ + count);
        return std::string_view(buffer_).substr(begin - buffer_begin_, count);
    }

    template <typename Number>
    Number next() {
        Number value;
        std::memcpy(&value, bytes(sizeof(value)).data(), sizeof(value));
        return value;
    }

    std::string text() { return std::string(bytes(next<std::uint64_t>())); }

    std::uint64_t within(std::uint64_t count, std::uint64_t limit, std::string_view what) const {
        if (count <= limit) return count;
        fail("{} claims {} {}; the limit is {}. It may be damaged.", file_.path().string(),
             with_commas(count), what, with_commas(limit));
    }

private:
    const File& file_;
    std::uint64_t size_;
    std::uint64_t offset_ = 0;
    std::uint64_t buffer_begin_ = 0;
    std::string buffer_;
};

enum class ValueType : std::uint32_t {
    u8,
    i8,
    u16,
    i16,
    u32,
    i32,
    f32,
    flag,
    text,
    list,
    u64,
    i64,
    f64
};

/// Says what a type of tensor that coild does not read is called, and which ones it does read.
std::string describe_unread_type(std::uint32_t id) {
    const std::map<std::uint32_t, const char*> names{
        {9, "Q8_1"},   {15, "Q8_K"},  {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"},
        {19, "IQ1_S"}, {21, "IQ3_S"}, {22, "IQ2_S"},   {24, "I8"},     {25, "I16"},
        {26, "I32"},   {27, "I64"},   {28, "F64"},     {29, "IQ1_M"},  {34, "TQ1_0"},
        {35, "TQ2_0"}, {40, "NVFP4"}, {41, "Q1_0"},    {42, "Q2_0"},   {43, "F8_E4M3"}};
    std::string known;
    for (const Format& format : all_formats())
        if (format.file != nullptr)
            known.append(known.empty() ? "" : ", ").append(format.file_name);
    return (names.contains(id) ? names.at(id) : "number " + std::to_string(id)) + "; coild reads " +
           known;
}

/// Returns false for a type that is unknown, or a list within a list.
bool read_gguf_item(HeaderReader& reader, ValueType type, GgufValue& value) {
    const auto number = [&](auto read) {
        value.numbers.push_back(static_cast<double>(read));
        return true;
    };
    switch (type) {
        case ValueType::u8:
        case ValueType::flag:
            return number(reader.next<std::uint8_t>());
        case ValueType::i8:
            return number(reader.next<std::int8_t>());
        case ValueType::u16:
            return number(reader.next<std::uint16_t>());
        case ValueType::i16:
            return number(reader.next<std::int16_t>());
        case ValueType::u32:
            return number(reader.next<std::uint32_t>());
        case ValueType::i32:
            return number(reader.next<std::int32_t>());
        case ValueType::u64:
            return number(reader.next<std::uint64_t>());
        case ValueType::i64:
            return number(reader.next<std::int64_t>());
        case ValueType::f32:
            return number(reader.next<float>());
        case ValueType::f64:
            return number(reader.next<double>());
        case ValueType::text:
            value.texts.push_back(reader.text());
            return true;
        default:
            return false;
    }
}

void read_gguf_entry(HeaderReader& reader, GgufMetadata& metadata) {
    const std::string key = reader.text();
    auto type = reader.next<ValueType>();
    std::uint64_t count = 1;
    if (type == ValueType::list) {
        type = reader.next<ValueType>();
        count = reader.within(reader.next<std::uint64_t>(), max_gguf_list, "items in a list");
    }
    const auto [entry, added] = metadata.values.try_emplace(key);
    if (!added) fail("{} has the key {} twice.", metadata.origin, printable(key));
    for (; count > 0; --count) {
        if (read_gguf_item(reader, type, entry->second)) continue;
        fail("{}: {} holds values of type {}, which coild does not read.", metadata.origin,
             printable(key), static_cast<std::uint32_t>(type));
    }
}

void read_gguf_tensor(HeaderReader& reader, GgufHeader& header) {
    const std::string& origin = header.metadata.origin;
    const std::string name = reader.text();
    GgufTensor tensor;
    tensor.shape.resize(
        reader.within(reader.next<std::uint32_t>(), max_gguf_dimensions, "dimensions in a tensor"));
    for (auto length = tensor.shape.rbegin(); length != tensor.shape.rend(); ++length) {
        *length = reader.next<std::uint64_t>();
        if (*length == 0 || __builtin_mul_overflow(tensor.elements, *length, &tensor.elements)) {
            fail("{}: {} has a dimension of {}.", origin, printable(name), with_commas(*length));
        }
    }
    const auto type = reader.next<std::uint32_t>();
    tensor.format = find_gguf_format(type);
    tensor.begin = reader.next<std::uint64_t>();
    if (tensor.format == nullptr) {
        fail("{}: {} has the type {}.", origin, printable(name), describe_unread_type(type));
    }
    if (tensor.shape.empty() || tensor.shape.back() % tensor.format->file->elements != 0) {
        fail("{}: the rows of {} are not whole blocks of {}.", origin, printable(name),
             tensor.format->file_name);
    }
    if (!header.tensors.try_emplace(name, std::move(tensor)).second) {
        fail("{} has the tensor {} twice.", origin, printable(name));
    }
}

GgufHeader read_one_header(const std::string& origin) {
    const auto file = std::make_shared<const File>(origin);
    const std::uint64_t size = file->size();
    HeaderReader reader(*file);
    if (size < gguf_magic.size() || reader.bytes(gguf_magic.size()) != gguf_magic) {
        fail("{} is a file, but not a GGUF file.", origin);
    }
    if (const auto version = reader.next<std::uint32_t>(); version != 2 && version != 3) {
        fail("{} is of GGUF version {}; coild reads little-endian files of versions 2 and 3.",
             origin, version);
    }
    const auto tensors = reader.within(reader.next<std::uint64_t>(), max_gguf_entries, "tensors");
    const auto keys = reader.within(reader.next<std::uint64_t>(), max_gguf_entries, "keys");
    GgufHeader header{{origin}};
    for (std::uint64_t i = 0; i < keys; ++i) read_gguf_entry(reader, header.metadata);
    for (std::uint64_t i = 0; i < tensors; ++i) read_gguf_tensor(reader, header);

    const char* key = "general.alignment";
    const std::uint64_t alignment =
        header.metadata.has(key) ? header.metadata.integer(key, 1, 1 << 30) : 32;
    const std::uint64_t data_begin = (reader.offset() + alignment - 1) / alignment * alignment;
    for (auto& [name, tensor] : header.tensors) {
        tensor.file = file;
        std::uint64_t end = 0;
        if (__builtin_add_overflow(tensor.begin, data_begin, &tensor.begin) ||
            __builtin_mul_overflow(tensor.elements / tensor.format->file->elements,
                                   tensor.format->file->bytes, &end) ||
            __builtin_add_overflow(end, tensor.begin, &end)) {
            fail("{} is damaged: no file can hold {}.", origin, printable(name));
        }
        if (end > size) {
            fail("{} is cut short: {} ends at byte {} but the file has {}. Download it again.",
                 origin, printable(name), with_commas(end), with_commas(size));
        }
    }
    return header;
}

}  // namespace

GgufHeader read_gguf_header(const std::filesystem::path& path) {
    const char* count_key = "split.count";
    GgufHeader given = read_one_header(path);
    if (!given.metadata.has(count_key) || given.metadata.number(count_key) <= 1) return given;
    const std::vector<std::string> parts = gguf_parts(path);
    if (given.metadata.number(count_key) != static_cast<double>(parts.size()))
        given.metadata.refuse(count_key, "the file's name must say so, as in -00001-of-00003.gguf");

    GgufHeader whole = read_one_header(parts.front());
    for (const std::string& name : std::span(parts).subspan(1)) {
        GgufHeader part = read_one_header(name);
        whole.tensors.merge(part.tensors);
        if (!part.tensors.empty())
            fail("{} has {}, as an earlier part does.", name,
                 printable(part.tensors.begin()->first));
    }
    const char* total_key = "split.tensors.count";
    if (whole.metadata.number(total_key) != static_cast<double>(whole.tensors.size()))
        whole.metadata.refuse(total_key, fmt::format("the parts have {}", whole.tensors.size()));
    return whole;
}

}  // namespace coild::model
