#include "pipe/machine.h"

#include "pipe/device/discovery.h"
#include "pipe/plan/choose_layout.h"
#include "pipe/plan/program.h"
#include "pipe/warm_up.h"
#include "pipe/weights/load.h"

namespace coild::pipe {

Machine::Machine(const model::Model& model, const EngineOptions& options,
                 const model::Progress& progress)
    : device(find_device(options.device, options.threads), parse_storage(options.storage)),
      layout(choose_layout(model, options, device)),
      plan(make_plan(model.network, layout)),
      pages(device, layout),
      arena(device, plan, pages.buffers(),
            options.allocation_bytes.value_or(device.max_buffer_bytes())),
      weights(std::make_shared<const Weights>(
          load_weights(device, plan, make_recipes(model.network, model.checkpoint, plan),
                       options.allocation_bytes.value_or(device.max_buffer_bytes()), progress))) {
    if (progress) progress("Compiling kernels", 0, 1);
    program = build_program(device, layout);
    warm_up(*this);
    if (progress) progress("Compiling kernels", 1, 1);
}

Machine::~Machine() {
    clFinish(device.queue()());  // A pipeline that was abandoned may have left cycles queued.
}

}  // namespace coild::pipe
