#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "pipe/device/memory.h"
#include "pipe/plan/plan.h"
#include "tests/kernels/support/setups.h"
#include "tests/oracle/graph.h"
#include "tests/pipe/support/test_machine.h"

namespace coild::tests {

/// A machine whose steps can be run one at a time, with its buffers open to the test.
class Rig {
public:
    explicit Rig(const Setup& setup);

    /// The rig for setup_for(), which all tests share. It comes with zeros in its activations, and
    /// NaN in every buffer that must be written before it is read.
    static Rig& shared(const std::string& kernels, const std::string& weights);

    const model::Model& model() const { return model_; }
    pipe::Machine& machine() { return machine_; }
    const pipe::Layout& layout() const;
    /// The first layer's.
    model::op::Attend attention() const { return model_.graph.all<model::op::Attend>().at(0); }
    /// The format of a step's matrix.
    const model::Format& format(const std::string& step_name) const {
        return model::all_formats()[step(step_name).params.format];
    }
    const pipe::Step& step(const std::string& name) const;
    pipe::BufferId buffer(const std::string& name) const;

    template <typename T>
    std::vector<T> read(pipe::BufferId buffer) const {
        std::vector<T> values(bytes(buffer) / sizeof(T));
        read_bytes(buffer, std::as_writable_bytes(std::span(values)));
        return values;
    }

    template <typename T>
    void write(pipe::BufferId buffer, const std::vector<T>& values) {
        write_bytes(buffer, std::as_bytes(std::span(values)));
    }

    /// Rows of floats, each padded with zeros as the kernels need. They are read with the padding.
    void write_rows(pipe::BufferId buffer, const oracle::Rows& rows);
    oracle::Rows read_rows(pipe::BufferId buffer, std::size_t count, std::size_t size) const;

    /// Starts a cycle by running `gather`. Task i has slot i and `states[i]`.
    void gather(std::vector<kernels::Span> spans, const std::vector<kernels::TaskProgress>& states);

    /// Starts a cycle in which task 0 has `rows` rows from `position` on, all with logits.
    void gather(std::uint32_t rows, std::uint32_t position = 0);

    /// Runs a step on the rows that were gathered last. Attention's merge runs with it.
    void run(const std::string& step_name);

private:
    pipe::DeviceBytes place(pipe::BufferId buffer) const;
    std::size_t bytes(pipe::BufferId buffer) const;
    void read_bytes(pipe::BufferId buffer, std::span<std::byte> to) const;
    void write_bytes(pipe::BufferId buffer, std::span<const std::byte> from);

    model::Model model_;
    pipe::Machine machine_;
};

}  // namespace coild::tests
