#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace coild::model {

enum class Element { f32, f16, bf16 };

constexpr std::uint64_t element_bytes(Element element) {
    return element == Element::f32 ? 4 : 2;
}

struct TensorInfo {
    Element element = Element::f32;
    std::vector<std::uint64_t> shape;
};

/// The tensors of a model folder. Data is read on demand and never mapped, so it adds nothing to
/// resident memory. All const members are safe to call from several threads.
class Checkpoint {
public:
    /// Opens model.safetensors or its shards, and checks every header against its file's size.
    explicit Checkpoint(const std::filesystem::path& folder);
    Checkpoint(Checkpoint&&) noexcept;
    Checkpoint& operator=(Checkpoint&&) noexcept;
    ~Checkpoint();

    bool contains(const std::string& name) const;

    /// Throws if the tensor is missing or its elements are of no type that coild reads.
    TensorInfo info(const std::string& name) const;

    /// Reads `out.size()` elements, starting at element `first`, and widens them to float.
    void read(const std::string& name, std::uint64_t first, std::span<float> out) const;

private:
    struct Files;
    std::unique_ptr<Files> files_;
};

}  // namespace coild::model
