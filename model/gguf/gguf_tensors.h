#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/architectures/architecture.h"
#include "model/checkpoint/checkpoint.h"
#include "model/gguf/gguf_file.h"

namespace coild::model {

/// A GGUF file's tensors under the names of `transformers`, and with its order of rows.
class GgufTensors final : public TensorSource {
public:
    GgufTensors(const GgufHeader& header, const GgufForm& form, std::uint32_t head_width);

    /// What the file calls each tensor, by our name for it.
    std::map<std::string, std::string> stored_names() const;

    bool contains(const std::string& name) const override { return entries_.contains(name); }
    TensorInfo info(const std::string& name) const override { return find(name).info; }
    void read(const std::string& name, std::uint64_t first, std::span<float> out) const override;
    QuantBlocks read_quants(const std::string& name, std::uint64_t first,
                            std::size_t count) const override;

private:
    struct Entry {
        std::string stored_name;
        TensorInfo info;
        /// One tensor, or the gate and up tensors that together make a stack of experts.
        std::vector<GgufTensor> parts;
        std::uint64_t interleaved_head_width =
            0;             ///< A head's width, if its two halves are interleaved.
        float offset = 0;  ///< What the converter added to each element.
    };

    /// A range of items that is contiguous both in our order and in one of the file's tensors.
    struct Run {
        const GgufTensor& tensor;
        std::uint64_t first;
        std::size_t count;
    };

    const Entry& find(const std::string& name) const;
    void add_second_half(Entry& entry, const std::string& name, const GgufTensor& tensor) const;

    /// The run that starts with our item `first`. An item is `unit` elements: 1, or a whole block.
    static Run stored_run(const Entry& entry, std::uint64_t unit, std::uint64_t first,
                          std::size_t wanted);

    std::string origin_;
    std::map<std::string, Entry> entries_;
};

}  // namespace coild::model
