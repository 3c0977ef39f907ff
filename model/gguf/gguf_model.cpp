#include "model/gguf/gguf_model.h"

#include <algorithm>
#include <array>

#include "model/architectures/architecture.h"
#include "model/gguf/translate.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

struct Renaming {
    std::string_view gguf;
    std::string_view gpt2;
    std::string_view llama;
};

constexpr std::array head_names{
    Renaming{"token_embd", "wte", "model.embed_tokens"},
    Renaming{"position_embd", "wpe", ""},
    Renaming{"output_norm", "ln_f", "model.norm"},
    Renaming{"output", "lm_head", "lm_head"},
    Renaming{"rope_freqs", "", "rope_freqs"},
};

constexpr std::array layer_names{
    Renaming{"attn_norm", "ln_1", "input_layernorm"},
    Renaming{"attn_qkv", "attn.c_attn", ""},
    Renaming{"attn_q", "", "self_attn.q_proj"},
    Renaming{"attn_k", "", "self_attn.k_proj"},
    Renaming{"attn_v", "", "self_attn.v_proj"},
    Renaming{"attn_q_norm", "", "self_attn.q_norm"},
    Renaming{"attn_k_norm", "", "self_attn.k_norm"},
    Renaming{"attn_output", "attn.c_proj", "self_attn.o_proj"},
    Renaming{"ffn_norm", "ln_2", "post_attention_layernorm"},
    Renaming{"ffn_gate", "", "mlp.gate_proj"},
    Renaming{"ffn_up", "mlp.c_fc", "mlp.up_proj"},
    Renaming{"ffn_down", "mlp.c_proj", "mlp.down_proj"},
};

/// What `transformers` calls a tensor. One that it does not know keeps its name.
std::string transformers_name(const std::string& name, bool is_gpt2) {
    const std::size_t dot = name.rfind('.');
    if (dot == std::string::npos) return name;
    std::string_view stem = std::string_view(name).substr(0, dot);
    std::string prefix;
    std::span<const Renaming> table = head_names;
    if (const std::size_t end = stem.find('.', 4);
        stem.starts_with("blk.") && end != std::string::npos) {
        prefix = fmt::format("{}.{}.", is_gpt2 ? "h" : "model.layers", stem.substr(4, end - 4));
        stem.remove_prefix(end + 1);
        table = layer_names;
    }
    for (const Renaming& entry : table) {
        const std::string_view other = is_gpt2 ? entry.gpt2 : entry.llama;
        if (entry.gguf == stem && !other.empty()) return prefix.append(other).append(name, dot);
    }
    return name;
}

class GgufTensors final : public TensorSource {
public:
    struct Entry {
        std::string stored_name;
        GgufTensor tensor;
        bool transposed = false;
        std::uint64_t paired_rows = 0;  ///< A head's width, if its two halves are interleaved.
    };

    GgufTensors(File file, const GgufHeader& header, std::uint32_t head_width)
        : file_(std::move(file)) {
        const std::string& architecture = header.metadata.text("general.architecture");
        for (const auto& [name, tensor] : header.tensors) {
            const auto has = [&own = name](const char* part) {
                return own.find(part) != std::string::npos;
            };
            Entry entry{name, tensor};
            entry.transposed = architecture == "gpt2" && has("blk.") && tensor.shape.size() == 2;
            // llama.cpp turns neighbours together where `transformers` turns i and i + width / 2.
            // A shape that is not whole heads is refused before anything is read.
            if (architecture == "llama" && (has(".attn_q.") || has(".attn_k.")) &&
                tensor.shape[0] % head_width == 0) {
                entry.paired_rows = head_width;
            }
            entries_[transformers_name(name, architecture == "gpt2")] = std::move(entry);
        }
    }

    const std::map<std::string, Entry>& entries() const { return entries_; }

    bool contains(const std::string& name) const override { return entries_.contains(name); }

    TensorInfo info(const std::string& name) const override {
        const Entry& entry = find(name);
        return {entry.tensor.type->element, entry.tensor.shape, entry.transposed};
    }

    void read(const std::string& name, std::uint64_t first, std::span<float> out) const override {
        const Entry& entry = find(name);
        check_element_range(name, entry.tensor.elements, first, out.size());
        const std::uint64_t row_length = entry.tensor.elements / entry.tensor.shape[0];
        while (!out.empty()) {
            const auto [stored, count] = stored_run(entry, row_length, first, out.size());
            const std::size_t done = read_some(entry.tensor, stored, out.first(count));
            out = out.subspan(done);
            first += done;
        }
        file_.require_unchanged();
    }

    void read_scales(const std::string& name, std::uint64_t first,
                     std::span<float> out) const override {
        const Entry& entry = find(name);
        const BlockType& type = *entry.tensor.type;
        if (type.element != Element::q8 && type.element != Element::q4) {
            return TensorSource::read_scales(name, first, out);
        }
        const std::uint64_t blocks = entry.tensor.elements / type.elements;
        check_element_range(name, blocks, first, out.size());
        Buffer buffer;
        while (!out.empty()) {
            const auto [stored, count] =
                stored_run(entry, entry.tensor.shape.back() / type.elements, first,
                           std::min(out.size(), buffer.size() / type.bytes));
            read_blocks(entry.tensor, stored, count, buffer);
            for (std::size_t i = 0; i < count; ++i) out[i] = half_at(&buffer[i * type.bytes]);
            out = out.subspan(count);
            first += count;
        }
        file_.require_unchanged();
    }

private:
    using Buffer = std::array<std::uint8_t, 1 << 15>;

    const Entry& find(const std::string& name) const {
        const auto found = entries_.find(name);
        if (found != entries_.end()) return found->second;
        fail("{} lacks the tensor that `transformers` calls {}.", file_.path().string(), name);
    }

    /// Where item `first` is kept, and how many of the `wanted` follow it there.
    static std::pair<std::uint64_t, std::size_t> stored_run(const Entry& entry,
                                                            std::uint64_t row_length,
                                                            std::uint64_t first,
                                                            std::size_t wanted) {
        if (entry.paired_rows == 0) return {first, wanted};
        const std::uint64_t row = first / row_length, column = first % row_length;
        const std::uint64_t in_head = row % entry.paired_rows, half = entry.paired_rows / 2;
        const std::uint64_t stored_row = row - in_head + in_head % half * 2 + in_head / half;
        return {stored_row * row_length + column, std::min(wanted, row_length - column)};
    }

    void read_blocks(const GgufTensor& tensor, std::uint64_t first, std::size_t count,
                     Buffer& buffer) const {
        file_.read(tensor.begin + first * tensor.type->bytes,
                   std::as_writable_bytes(std::span(buffer).first(count * tensor.type->bytes)));
    }

    /// Fills the start of `out` with a part of a block or with whole blocks, and says how much.
    std::size_t read_some(const GgufTensor& tensor, std::uint64_t first,
                          std::span<float> out) const {
        const BlockType& type = *tensor.type;
        const std::size_t skipped = first % type.elements;
        Buffer buffer;
        if (skipped == 0 && out.size() >= type.elements) {
            const std::size_t count =
                std::min(out.size() / type.elements, buffer.size() / type.bytes);
            read_blocks(tensor, first / type.elements, count, buffer);
            type.decode(buffer.data(), count, out.data());
            return count * type.elements;
        }
        std::array<float, max_block_elements> block{};
        read_blocks(tensor, first / type.elements, 1, buffer);
        type.decode(buffer.data(), 1, block.data());
        const std::size_t count = std::min(out.size(), type.elements - skipped);
        std::copy_n(&block[skipped], count, out.data());
        return count;
    }

    File file_;
    std::map<std::string, Entry> entries_;
};

}  // namespace

bool is_gguf(const std::filesystem::path& path) {
    std::string start(gguf_magic.size(), '\0');
    try {
        File(path).read(0, std::as_writable_bytes(std::span(start)));
    } catch (const std::runtime_error&) {
        return false;
    }
    return start == gguf_magic;
}

GgufModel open_gguf(const std::filesystem::path& path) {
    File file(path);
    const GgufHeader header = read_gguf_header(file);
    ModelFiles files;
    add_gguf_config(header, files);
    add_gguf_tokenizer(header.metadata, files);

    const JsonFile config = parse_model_file(path, files, "config.json");
    const Architecture& architecture = find_architecture(config.root());
    const auto tensors = std::make_shared<GgufTensors>(
        std::move(file), header, architecture.read_shape(config.root()).head_width);
    const Checkpoint checkpoint(tensors);
    // In GGUF, that a tensor is there is what turns its feature on.
    const auto used = tensor_shapes(architecture.read_network(config.root(), checkpoint));
    for (const auto& [name, entry] : tensors->entries()) {
        if (used.contains(name) || name == rotary_divisors) continue;
        fail("{} has the tensor {}, which coild does not implement for {}.", path.string(),
             printable(entry.stored_name), architecture.model_type);
    }
    return {std::move(files), checkpoint};
}

}  // namespace coild::model
