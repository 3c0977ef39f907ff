#include "pipe/compile/compile.h"

#include "pipe/compile/passes.h"
#include "pipe/compile/split.h"

namespace coild::pipe {

Plan compile(const model::Graph& graph, const Layout& layout, std::span<const std::uint32_t> cuts,
             std::size_t stage) {
    using namespace code;
    Code instructions = lower(graph, layout.weights);
    for (const auto pass : {fuse_gates, fold_epilogues, fold_head_norms, join_products,
                            join_rotations, insert_copies})
        pass(instructions);
    insert_adapters(instructions, layout);
    for (const auto pass : {drop_unneeded_rows, quantize_inputs, name_instructions, assign_buffers})
        pass(instructions);
    Plan plan = emit(instructions, layout);
    keep_stage(plan, cuts, stage);
    add_shortcuts(plan, layout);
    return plan;
}

}  // namespace coild::pipe
