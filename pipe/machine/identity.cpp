#include "pipe/machine/identity.h"

#include "kernels/program/source.h"
#include "pipe/compile/compile.h"
#include "pipe/plan/digest.h"
#include "pipe/program/program.h"

namespace coild::pipe {

std::string identity_of(const model::Graph& graph, const std::deque<Stage>& stages) {
    Layout layout = stages.back().layout;
    layout.adapters.clear();
    layout.stages = layout.team = layout.attention_pieces = 1;
    const Plan plan = compile(graph, layout);
    std::string text = ProgramSource(plan, layout).text.append(kernels::gpu_source());
    text += fmt::format("{} {} {}", layout.vocabulary, layout.tokens, kv_type_name(layout.kv_type));
    for (const Step& step : plan.steps) {
        kernels::StepParams params = step.params;
        params.group = params.columns = params.context = params.kv_blocks = 0;
        text.append(reinterpret_cast<const char*>(&params), sizeof params);
        for (const Operand& operand : step.operands)
            text += fmt::format(" {}+{}", operand.buffer, operand.offset_bytes);
    }
    for (const Stage& stage : stages)
        if (!stage.device.has_denormals()) text += stage.device.identity();
    return digest(text);
}

}  // namespace coild::pipe
