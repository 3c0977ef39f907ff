#include "tests/kernels/support/rig.h"

#include <algorithm>
#include <map>

#include "model/weights/panels.h"
#include "pipe/machine/machine.h"

namespace coild::tests {

Rig::Rig(const Setup& setup)
    : model_(make_model(setup)), machine_(make_machine(model_, setup.options)) {}

Rig& Rig::shared(const std::string& kernels, const std::string& weights) {
    // They are never destroyed, since at exit the driver may be gone before them.
    static auto& rigs = *new std::map<std::string, Rig>;
    Rig& rig = rigs.try_emplace(kernels + weights, setup_for(kernels, weights)).first->second;
    const pipe::Machine& machine = rig.machine_;
    for (pipe::BufferId id = 0; id < machine.plan.buffers.size(); id++) {
        const pipe::Role role = machine.plan.buffers[id].role;
        if (role == pipe::Role::weights || id == pipe::page::token_bytes) continue;
        const bool undefined = role == pipe::Role::scratch || role == pipe::Role::cache;
        fill(rig.place(id), undefined ? std::byte{0xff} : std::byte{});
    }
    return rig;
}

const pipe::Layout& Rig::layout() const {
    return machine_.layout;
}

const pipe::Step& Rig::step(const std::string& name) const {
    const std::vector<pipe::Step>& steps = machine_.plan.steps;
    return steps.at(std::ranges::find(steps, name, &pipe::Step::name) - steps.begin());
}

pipe::BufferId Rig::buffer(const std::string& name) const {
    return machine_.plan.buffer_named(name);
}

void Rig::write_rows(pipe::BufferId buffer, const oracle::Rows& rows) {
    std::vector<float> values;
    for (const oracle::Vector& row : rows) {
        values.insert(values.end(), row.begin(), row.end());
        values.resize(model::padded(values.size()));
    }
    write(buffer, values);
}

oracle::Rows Rig::read_rows(pipe::BufferId buffer, std::size_t count, std::size_t size) const {
    const std::size_t stride = model::padded(size);
    std::vector<float> values(count * stride);
    read_bytes(buffer, std::as_writable_bytes(std::span(values)));
    oracle::Rows rows(count);
    for (std::size_t r = 0; r < count; r++)
        rows[r].assign(values.data() + r * stride, values.data() + (r + 1) * stride);
    return rows;
}

void Rig::gather(std::vector<kernels::Span> spans,
                 const std::vector<kernels::TaskProgress>& states) {
    spans.emplace_back();
    write(pipe::page::spans, spans);
    write(pipe::page::states, states);
    run("gather");
}

void Rig::gather(std::uint32_t rows, std::uint32_t position) {
    gather({{.rows = rows, .logit_rows = rows}}, {{position, position + rows}});
}

void Rig::run(const std::string& step_name) {
    const pipe::Machine& machine = machine_;
    const pipe::Step& first = step(step_name);
    const std::size_t count = first.params.kernel_id == kernels::kernel_attention ? 2 : 1;
    const pipe::Launches launches =
        machine.last.bind({&first, count}, machine.weights->places(machine.last.arena));
    pipe::DomainSizes sizes{};
    sizes.fill(layout().max_rows + layout().attention_pieces);
    sizes[kernels::domain_once] = 1;
    pipe::Events events;
    launches.enqueue(sizes, events);
    cl::Event::waitForEvents(events);
}

pipe::DeviceBytes Rig::place(pipe::BufferId buffer) const {
    return machine_.weights->places(machine_.last.arena).at(buffer);
}

std::size_t Rig::bytes(pipe::BufferId buffer) const {
    return place(buffer).size();
}

void Rig::read_bytes(pipe::BufferId buffer, std::span<std::byte> to) const {
    copy(to, place(buffer).first(to.size()));
}

void Rig::write_bytes(pipe::BufferId buffer, std::span<const std::byte> from) {
    copy(place(buffer), from);
}

}  // namespace coild::tests
