// A buffer is reused only for results of the same kind and width. Kernels rely on the padding of a
// row being zero, and some never write it, so a buffer cannot change its width. That costs a few
// buffers for a whole model, and gives each a name that says what it holds.
#include <algorithm>

#include "pipe/compile/passes.h"

namespace coild::pipe::code {
namespace {

std::string content_name(const Instruction& instruction) {
    if (instruction.as<Embed>() != nullptr) return "residual";
    if (instruction.as<Angles>() != nullptr) return "turns";
    if (instruction.as<Norm>() != nullptr) return "normed";
    if (instruction.as<Quantize>() != nullptr) return "quantized";
    if (instruction.as<Attention>() != nullptr) return "attended";
    if (instruction.as<Route>() != nullptr) return "routes";
    const auto* product = instruction.as<Product>();
    if (product == nullptr) return "values";
    if (product->epilogue.mode != kernels::output_store) return "inner";
    if (instruction.name == "logit") return "logits";
    return instruction.name.find(".qkv") != std::string::npos ? "qkv" : "products";
}

struct Lease {
    std::string content;
    std::size_t reads_left = 0;
};

std::size_t find_free_buffer(Code& code, std::vector<Lease>& leases, const Instruction& maker) {
    const std::string content = content_name(maker);
    int namesakes = 0;
    for (std::size_t i = 0; i < leases.size(); i++) {
        if (leases[i].content != content) continue;
        if (leases[i].reads_left == 0 && code.buffers[i].width == maker.width) return i;
        namesakes++;
    }
    leases.push_back({content});
    code.buffers.push_back({namesakes == 0 ? content : content + std::to_string(namesakes + 1),
                            maker.width, maker.as<Quantize>() != nullptr, maker.rows});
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
