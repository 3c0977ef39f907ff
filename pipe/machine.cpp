#include "pipe/machine.h"

#include "pipe/device/discovery.h"
#include "pipe/plan/choose_layout.h"
#include "pipe/plan/load_weights.h"
#include "pipe/plan/program.h"

namespace coild::pipe {

Machine::Machine(const model::Model& model, const EngineOptions& options,
                 const model::Progress& progress)
    : device(find_device(options.device, options.threads), parse_storage(options.storage)),
      layout(choose_layout(model, options, device)),
      plan(make_plan(model.network, layout)),
      pages(device, layout),
      arena(device, plan, pages.buffers(),
            options.allocation_bytes.value_or(device.max_buffer_bytes())),
      weights_version(load_weights(model, plan, arena, progress)) {
    if (progress) progress("Compiling kernels", 0, 1);
    program = build_program(device, layout);
    bind(layout.fused);
    if (progress) progress("Compiling kernels", 1, 1);
}

Machine::~Machine() {
    clFinish(device.queue()());  // A pipeline that was abandoned may have left cycles queued.
}

void Machine::bind(bool fused) {
    launches.emplace(device, program, plan, arena, layout.team, fused);
    // PoCL makes code for a small grid and for a large one separately.
    for (const std::uint32_t size : {1U, layout.max_rows}) {
        Events events;
        DomainSizes sizes{};
        sizes.fill(size);
        sizes[kernels::domain_once] = 1;
        pages.send({}, 0, events);
        launches->enqueue(sizes, events);
        cl::Event::waitForEvents(events);
    }
}

}  // namespace coild::pipe
