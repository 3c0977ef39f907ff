#include "pipe/compile/compile.h"

#include "pipe/compile/passes.h"

namespace coild::pipe {

Plan compile(const model::Graph& graph, const Layout& layout) {
    using namespace code;
    Code instructions = lower(graph, layout.weights);
    for (const auto pass : {fuse_gates, fold_epilogues, fold_head_norms, join_products,
                            join_rotations, insert_copies})
        pass(instructions);
    insert_adapters(instructions, layout);
    for (const auto pass : {drop_unneeded_rows, quantize_inputs, name_instructions, assign_buffers})
        pass(instructions);
    return emit(instructions, layout);
}

}  // namespace coild::pipe
