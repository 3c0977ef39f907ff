#include "pipe/machine/warm_up.h"

#include "pipe/machine/machine.h"

namespace coild::pipe {

void warm_up(Machine& machine) {
    using namespace kernels;
    std::vector<Step> steps = machine.plan.steps;
    const Operand batch = steps.front().operands.front();
    for (const std::uint32_t kernel_id :
         {kernel_audit_rows, kernel_audit_tensor, kernel_audit_cache})
        steps.push_back(
            {"audit", {kernel_id, domain_rows, 1, 1}, std::vector(max_operands, batch)});
    const Launches launches = machine.bind(steps, machine.weights->places(machine.arena));

    // PoCL makes code for a small grid and for a large one separately.
    for (const std::uint32_t size : {1U, machine.layout.max_rows}) {
        Events events;
        DomainSizes sizes{};
        sizes.fill(size);
        sizes[domain_once] = 1;
        machine.pages.send({}, 0, events);
        launches.enqueue(sizes, events);
        cl::Event::waitForEvents(events);
    }
}

}  // namespace coild::pipe
