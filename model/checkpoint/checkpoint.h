#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace coild::model {

enum class Element {
    f32,
    f16,
    bf16,
    q8,       ///< Each run of 32 is an f16 scale times integers from -128 to 127.
    q4,       ///< The same, from -8 to 7.
    widened,  ///< Quantised in some other way, and so held as q8, which rounds it once more.
};

constexpr bool is_quantized(Element element) {
    return element >= Element::q8;
}

/// For the elements that are not quantised.
constexpr std::uint64_t element_bytes(Element element) {
    return element == Element::f32 ? 4 : 2;
}

float widen_f16(std::uint32_t bits);
float widen_bf16(std::uint32_t bits);

/// Throws std::out_of_range unless a tensor of `count` elements has `wanted` from `first` on.
void check_element_range(const std::string& name, std::uint64_t count, std::uint64_t first,
                         std::uint64_t wanted);

struct TensorInfo {
    Element element = Element::f32;
    std::vector<std::uint64_t> shape;
    bool transposed = false;  ///< It is the transpose of what `transformers` has under this name.
};

/// Somewhere that tensors come from. Every member is safe to call from several threads.
class TensorSource {
public:
    virtual ~TensorSource() = default;

    virtual bool contains(const std::string& name) const = 0;

    /// Throws if the tensor is missing or its elements are of no type that coild reads.
    virtual TensorInfo info(const std::string& name) const = 0;

    /// Reads `out.size()` elements, starting at element `first`, and widens them to float.
    virtual void read(const std::string& name, std::uint64_t first, std::span<float> out) const = 0;

    /// Reads the scales of a q8 or q4 tensor, starting with that of run number `first`.
    virtual void read_scales(const std::string& name, std::uint64_t first,
                             std::span<float> out) const;
};

/// A model's tensors; copies share their source. Data is read on demand and never mapped, so it
/// adds nothing to resident memory.
class Checkpoint {
public:
    /// Opens model.safetensors or its shards, and checks every header against its file's size.
    explicit Checkpoint(const std::filesystem::path& folder);
    explicit Checkpoint(std::shared_ptr<const TensorSource> source) : source_(std::move(source)) {}

    bool contains(const std::string& name) const { return source_->contains(name); }
    TensorInfo info(const std::string& name) const { return source_->info(name); }
    void read(const std::string& name, std::uint64_t first, std::span<float> out) const {
        source_->read(name, first, out);
    }
    void read_scales(const std::string& name, std::uint64_t first, std::span<float> out) const {
        source_->read_scales(name, first, out);
    }
    const TensorSource& source() const { return *source_; }

private:
    std::shared_ptr<const TensorSource> source_;
};

struct NamedTensors {
    Checkpoint checkpoint;
    std::set<std::string> names;
};

/// Opens one safetensors file, or those of a model's folder.
NamedTensors open_safetensors(const std::filesystem::path& path);

}  // namespace coild::model
