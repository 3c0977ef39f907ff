// A buffer is reused only for results of the same kind and width. Kernels rely on the padding of a
// row being zero, and some never write it, so a buffer cannot change its width. That costs a few
// buffers for a whole model, and gives each a name that says what it holds.
#include <algorithm>

#include "pipe/compile/passes.h"

namespace coild::pipe::code {
namespace {

bool is_logits(const Instruction& instruction) {
    const auto* product = instruction.as<Product>();
    return product != nullptr && product->is_output_head &&
           (product->epilogue.mode == kernels::output_store ||
            product->epilogue.mode == kernels::output_capped);
}

std::string content_name(const Instruction& instruction) {
    if (instruction.as<Embed>() != nullptr) return "residual";
    if (instruction.as<Angles>() != nullptr) return "turns";
    if (instruction.as<Norm>() != nullptr) return "normed";
    if (instruction.as<Quantize>() != nullptr) return "quantized";
    if (instruction.as<Shrink>() != nullptr) return "shrunk";
    if (instruction.as<Attention>() != nullptr) return "attended";
    if (instruction.as<Route>() != nullptr) return "routes";
    const auto* product = instruction.as<Product>();
    if (product == nullptr) return "values";
    if (is_logits(instruction)) return "logits";
    if (product->epilogue.mode != kernels::output_store) return "inner";
    return instruction.name.find(".qkv") != std::string::npos ? "qkv" : "products";
}

struct Lease {
    std::string content;
    std::size_t reads_left = 0;
};

std::size_t find_free_buffer(Code& code, std::vector<Lease>& leases, const Instruction& maker) {
    const std::string content = content_name(maker);
    const auto* quantize = maker.as<Quantize>();
    RowBuffer wanted{content, maker.width,
                     quantize != nullptr ? std::optional(*quantize) : std::nullopt, maker.rows,
                     is_logits(maker)};
    int namesakes = 0;
    for (std::size_t i = 0; i < leases.size(); i++) {
        if (leases[i].content != content) continue;
        const RowBuffer& buffer = code.buffers[i];
        if (leases[i].reads_left == 0 && buffer.width == wanted.width &&
            buffer.quantized == wanted.quantized)
            return i;
        namesakes++;
    }
    leases.push_back({content});
    if (namesakes != 0) wanted.name += std::to_string(namesakes + 1);
    code.buffers.push_back(std::move(wanted));
    return leases.size() - 1;
}

}  // namespace

void assign_buffers(Code& code) {
    std::vector<Lease> leases;
    for (Instruction& instruction : code) {
        if (const std::optional<View> input = instruction.overwritten()) {
            instruction.buffer = input->source->buffer;
            instruction.first_column = input->source->first_column + input->first;
        } else if (instruction.width != 0) {
            instruction.buffer = find_free_buffer(code, leases, instruction);
        }
        if (instruction.width != 0) {
            leases[instruction.buffer].reads_left += instruction.users.size();
            std::uint32_t& rows = code.buffers[instruction.buffer].rows;
            rows = std::min(rows, instruction.rows);
        }
        for (const View& input : instruction.inputs)
            if (input.width != 0) leases[input.source->buffer].reads_left--;
    }
}

}  // namespace coild::pipe::code
