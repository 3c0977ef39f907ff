#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "model/quant/format.h"

namespace coild::model {

/// Throws std::out_of_range unless a tensor of `count` elements has `wanted` from `first` on.
void check_element_range(const std::string& name, std::uint64_t count, std::uint64_t first,
                         std::uint64_t wanted);

struct TensorInfo {
    const Format* format = nullptr;
    std::vector<std::uint64_t> shape;
    bool transposed = false;  ///< It is the transpose of what `transformers` has under this name.
};

/// Unpacks one of the blocks that were read into `out`. Index 0 is the first of them.
using QuantBlocks = std::function<void(std::size_t index, Quants& out)>;

/// Somewhere that tensors come from. Every member is safe to call from several threads.
class TensorSource {
public:
    virtual ~TensorSource() = default;

    virtual bool contains(const std::string& name) const = 0;

    /// Throws if the tensor is missing or in no format that coild reads.
    virtual TensorInfo info(const std::string& name) const = 0;

    /// Reads `out.size()` elements, starting at element `first`, and widens them to float.
    virtual void read(const std::string& name, std::uint64_t first, std::span<float> out) const = 0;

    /// For a tensor whose format has a coding(), reads `count` blocks from number `first` on.
    virtual QuantBlocks read_quants(const std::string& name, std::uint64_t first,
                                    std::size_t count) const;
};

/// A model's tensors; copies share their source. Data is read on demand and never mapped, so it
/// adds nothing to resident memory.
class Checkpoint {
public:
    /// Opens model.safetensors or its shards, and checks every header against its file's size.
    explicit Checkpoint(const std::filesystem::path& folder);
    explicit Checkpoint(std::shared_ptr<const TensorSource> source) : source_(std::move(source)) {}

    /// Returns a checkpoint with no tensors, for a model whose weights have not been downloaded
    /// yet.
    static Checkpoint empty();

    bool contains(const std::string& name) const { return source_->contains(name); }
    TensorInfo info(const std::string& name) const { return source_->info(name); }
    void read(const std::string& name, std::uint64_t first, std::span<float> out) const {
        source_->read(name, first, out);
    }
    QuantBlocks read_quants(const std::string& name, std::uint64_t first, std::size_t count) const {
        return source_->read_quants(name, first, count);
    }

private:
    std::shared_ptr<const TensorSource> source_;
};

/// Whether two tensors have the same shape and values, as a tied output head that was saved twice
/// does.
bool are_copies(const Checkpoint& checkpoint, const std::string& a, const std::string& b);

struct NamedTensors {
    Checkpoint checkpoint;
    std::set<std::string> names;
};

/// Opens one safetensors file, or those of a model's folder.
NamedTensors open_safetensors(const std::filesystem::path& path);

}  // namespace coild::model
