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
    /// Our name for it. A format with `panels` has its device code in kernels/formats/NAME.cl.
    std::string_view name;

    /// How files store it; null if none does.
    const FileCodec* file = nullptr;
    std::string_view file_name;  ///< GGUF's name, which for floats is safetensors' too.
    std::uint32_t gguf_id = 0;

    /// How the device stores it; null if there are no kernels for it.
    const PanelCodec* panels = nullptr;
    /// For a format without `panels`: the one that the device holds it in, and whether that rounds
    /// its weights a second time.
    std::string_view widened_to;
    bool widening_rounds = false;

    /// If set, `--weights` takes this format, and then gives that one to the token embedding and
    /// the output head.
    std::string_view output_head;

    bool is_quantized() const { return panels == nullptr || panels->quantized; }

    /// The format that the device holds it in, unless `--weights` says otherwise.
    const Format& on_device() const;

    /// Whether it is runs of 32 integers with an f16 scale, which a file's block starts with.
    bool has_scales() const { return is_quantized() && !widening_rounds; }

    /// Its place in all_formats(), by which the kernels know it.
    std::uint32_t id() const;
};

std::span<const Format> all_formats();

/// These give null if there is no such format.
const Format* find_format(std::string_view name);
const Format* find_gguf_format(std::uint32_t gguf_id);

/// For a name in the source. Throws std::logic_error if there is no such format.
const Format& format_named(std::string_view name);

/// The names that `--weights` takes.
std::vector<std::string> weight_format_names();

/// Throws std::invalid_argument, listing those names, if `name` is not one of them.
const Format& weight_format(std::string_view name);

}  // namespace coild::model
