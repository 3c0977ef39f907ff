#include <bit>
#include <cstring>

#include "pipe/audit/probes.h"
#include "pipe/machine/machine.h"
#include "tests/catch.h"
#include "tests/kernels/support/checks.h"
#include "tests/oracle/formats.h"

namespace coild::tests {
namespace {

constexpr std::uint32_t audited_rows = 3;

template <typename T>
T number_in(const std::byte* bytes, std::size_t index) {
    T number;
    std::memcpy(&number, bytes + index * sizeof number, sizeof number);
    return number;
}

/// Element i of a block, counted as in one of floats. kernels/lib/kv.cl describes the layouts.
float cached_value(pipe::KvType type, const std::byte* block, std::size_t stride, std::size_t i) {
    if (type == pipe::KvType::f32) return number_in<float>(block, i);
    if (type == pipe::KvType::f16)
        return static_cast<float>(oracle::f16_value(number_in<std::uint16_t>(block, i)));
    const std::size_t half = 16 * stride;
    const std::size_t position = i < half ? i % 16 : (i - half) / stride,
                      d = i < half ? i / 16 : i % stride;
    const std::size_t at = i < half ? d / 4 * 64 + position * 4 + d % 4
                                    : half + (position / 4 * stride + d) * 4 + position % 4;
    return static_cast<float>(number_in<std::uint8_t>(block, at) - 128) *
           number_in<float>(block + 2 * half, (i < half ? 0 : 16) + position);
}

/// The checksum of positions `first` to `last`, which lie in block 0.
pipe::Checksum cache_checksum(const Rig& rig, pipe::BufferId cache, std::uint32_t first,
                              std::uint32_t last) {
    const pipe::Layout& layout = rig.layout();
    const std::uint32_t stride = (rig.attention().head_width + 15) / 16 * 16, half = 16 * stride;
    const auto bytes = rig.read<std::byte>(cache);
    std::uint32_t low = 0, high = 0;
    for (std::uint32_t index = 0; index < rig.attention().kv_heads * 2 * half; index++) {
        const std::uint32_t i = index % (2 * half);
        const std::uint32_t position = i < half ? i % 16 : (i - half) / stride;
        if (position < first || position > last) continue;
        const std::size_t block_bytes = layout.kv_block_bytes(1, rig.attention().head_width);
        const std::byte* block =
            &bytes[block_bytes * (index / (2 * half)) * std::min(layout.kv_blocks, 32U)];
        const auto word =
            std::bit_cast<std::uint32_t>(cached_value(layout.kv_type, block, stride, i));
        COILD_ADD_WORD(std::uint32_t, low, high, word, index)
    }
    return pipe::number_of({low, high});
}

}  // namespace

void require_audit_like_host(Rig& rig) {
    const pipe::Machine& machine = rig.machine();
    pipe::AuditPlan audit =
        add_audit(machine.plan, machine.layout,
                  {.steps = {"layer0.qkv", "layer0.store_kv", "layer0.attention"},
                   .cache = true,
                   .weights = true});
    std::erase_if(audit.steps, [](const pipe::Step& step) { return step.name != "audit"; });
    std::mt19937 random(1);
    for (const pipe::Probe& probe : audit.probes) {
        std::vector<std::uint32_t> words = rig.read<std::uint32_t>(rig.buffer(probe.buffer));
        for (std::uint32_t& word : words) word = random() & 0xbfffbfff;  // Finite as any float.
        if (!probe.whole) rig.write(rig.buffer(probe.buffer), words);
    }
    rig.write<std::uint32_t>(pipe::page::tables, {0});
    rig.gather(audited_rows);

    std::vector<kernels::Checksum> log(audit.entries(audit.log_rows));
    const pipe::DeviceMemory memory(machine.last.device, std::span(log).size_bytes());
    pipe::BufferPlaces places = machine.weights->places(machine.last.arena);
    places.emplace_back(memory);
    pipe::Events events;
    const pipe::Launches launches = machine.last.bind(audit.steps, places);
    launches.enqueue({1, 1, audited_rows, audited_rows}, events);
    copy(std::span(log), pipe::DevicePtr<kernels::Checksum>(memory));

    for (std::size_t i = 0; i < audit.probes.size(); i++) {
        const pipe::Probe& probe = audit.probes[i];
        const pipe::BufferId buffer = rig.buffer(probe.buffer);
        const std::vector<std::byte> bytes = rig.read<std::byte>(buffer);
        const std::size_t size = std::size_t{audit.steps[i].params.inputs} * 4;
        for (std::uint32_t r = 0; r < (probe.whole ? 1 : audited_rows); r++) {
            CAPTURE(probe.step, probe.buffer, r);
            const auto entries = std::span(log).subspan(probe.entry + r * audit.row_entries,
                                                        probe.whole ? pipe::tensor_parts : 1);
            REQUIRE(pipe::number_of(pipe::add_parts(entries)) ==
                    (size == 0 ? cache_checksum(rig, buffer, probe.written ? r : 0, r)
                               : pipe::checksum_of(std::span(bytes).subspan(r * size, size))));
            REQUIRE(pipe::add_parts(entries).non_finite == 0);
        }
    }
}

TEST_CASE("The audit's checksums of rows, tensors and the cache are the host's") {
    const std::string family = EACH_FAMILY, format = EACH_FORMAT;
    CAPTURE(family, format);
    require_audit_like_host(Rig::shared(family, format));
}

}  // namespace coild::tests
