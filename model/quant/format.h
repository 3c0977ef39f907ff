// The registry of tensor formats. The flags, the file readers, packs, the kernels' programs and the
// tests all take their lists from here. docs/extending.md shows how to add one.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/quant/file_blocks.h"
#include "model/quant/panel_blocks.h"

namespace coild::model {

struct Format {
    /// Our name for it.
    std::string_view name;

    /// How files store it; null if none does.
    const FileCodec* file = nullptr;
    std::string_view file_name;  ///< GGUF's name, which for floats is safetensors' too.
    std::uint32_t gguf_id = 0;

    PanelCodec panels;  ///< How the device stores it, if it does.

    /// If set, `--weights` takes this format, and this names the format that the token embedding
    /// and the output head then get.
    std::string_view output_head;

    /// For a format of superblocks: the one that stands in for it where a matrix's inputs are not
    /// whole superblocks.
    std::string_view stand_in;

    bool is_quantized() const { return panels.floats == nullptr; }

    /// Null for floats, and for the format "other", whose blocks cannot be read.
    const Coding* coding() const {
        return panels.quants != nullptr ? panels.quants->coding : nullptr;
    }

    /// The format in which the device holds such a matrix with this many inputs.
    const Format& on_device(std::size_t inputs) const;

    /// Its place in all_formats(), by which the kernels know it.
    std::uint32_t id() const;
};

std::span<const Format> all_formats();

/// These give null if there is no such format.
const Format* find_format(std::string_view name);
const Format* find_gguf_format(std::uint32_t gguf_id);

/// For a name in the source. Throws std::logic_error if there is no such format.
const Format& format_named(std::string_view name);

/// The names that `--weights` takes: ours, and GGUF's in lower case.
std::vector<std::string> weight_format_names();

/// Throws std::invalid_argument, listing those names, if `name` is not one of them.
const Format& weight_format(std::string_view name);

}  // namespace coild::model
