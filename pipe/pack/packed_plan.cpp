#include "pipe/pack/packed_plan.h"

#include <array>
#include <charconv>
#include <numeric>

#include <nlohmann/json.hpp>

#include "model/io/error.h"
#include "pipe/pack/manifest.h"
#include "pipe/plan/digest.h"

namespace coild::pipe {
namespace {

std::string digest_of_floats(std::span<const float> values) {
    return digest({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

std::string checksum_text(Checksum checksum) {
    return fmt::format("{:016x}", checksum);
}

/// The checksum of known bytes, which tells one way of summing from another.
std::string checksum_probe() {
    std::array<std::uint8_t, 256> bytes{};
    std::iota(bytes.begin(), bytes.end(), std::uint8_t{0});
    return checksum_text(checksum_of(std::as_bytes(std::span(bytes))));
}

Checksum read_checksum(model::JsonValue value) {
    const std::string& text = value.text();
    Checksum checksum = 0;
    std::from_chars(text.data(), text.data() + text.size(), checksum, 16);
    if (checksum_text(checksum) != text) value.refuse("it must be 16 hexadecimal digits");
    return checksum;
}

std::vector<std::string> read_names(model::JsonValue list) {
    std::vector<std::string> names;
    for (const model::JsonValue& name : list.items()) names.push_back(name.text());
    return names;
}

PackedStep packed_step(const Plan& plan, const Step& step) {
    PackedStep packed{step.name, std::string(kernel_name(step.params.kernel_id)),
                      plan.variants.at(step.params.variant).name()};
    for (const Operand& operand : step.operands) {
        packed.operands.push_back(plan.buffers[operand.buffer].name);
        if (operand.access != Access::read) packed.writes.push_back(packed.operands.back());
    }
    return packed;
}

bool is_registered(std::string_view kernel) {
    for (std::uint32_t id = 0; id < kernels::kernel_count; id++)
        if (kernel_name(id) == kernel) return true;
    return false;
}

}  // namespace

std::vector<PackedStep> packed_steps(const Plan& plan) {
    std::vector<PackedStep> steps;
    steps.reserve(plan.steps.size());
    for (const Step& step : plan.steps) steps.push_back(packed_step(plan, step));
    return steps;
}

nlohmann::json steps_json(std::span<const PackedStep> steps) {
    nlohmann::json list;
    for (const PackedStep& step : steps) {
        list.push_back({{"name", step.name},
                        {"kernel", step.kernel},
                        {"variant", step.variant},
                        {"operands", step.operands},
                        {"writes", step.writes}});
    }
    return list;
}

std::map<BufferId, std::string> recipe_digests(const Plan& plan,
                                               std::span<const float> head_factors) {
    std::map<BufferId, std::string> digests;
    const auto add = [&](BufferId buffer, std::string recipe, Balance balance) {
        if (balance != Balance::none)
            recipe += (balance == Balance::multiply ? "*" : "/") + digest_of_floats(head_factors);
        digests[buffer] = digest(fmt::format("{} {}", plan.buffers[buffer].bytes, recipe));
    };
    for (const auto& [buffer, matrix, format, balance] : plan.matrices) {
        std::string recipe = panels_tag(*format);
        for (const model::Matrix::Strand& strand : matrix.strands()) {
            recipe += fmt::format(" {} {} {}", strand.part->weights, strand.first_column,
                                  strand.first_column + strand.step);
        }
        add(buffer, recipe, balance);
    }
    for (const auto& [buffer, parts, values, balance] : plan.vectors) {
        std::string recipe =
            fmt::format("{} {} {}", plain_tag, plan.buffers[buffer].name, digest_of_floats(values));
        for (const VectorPart& part : parts) {
            recipe += fmt::format(" {} {} {} {}", part.tensor, part.size, part.first, part.step);
            if (part.skipped != 0) recipe += fmt::format("+{}", part.skipped);
        }
        add(buffer, recipe, balance);
    }
    return digests;
}

std::string plan_json(const Plan& plan, std::span<const float> head_factors,
                      const std::map<BufferId, Checksum>& checksums) {
    nlohmann::json root;
    root["checksum_probe"] = checksum_probe();
    for (const auto& [buffer, recipe] : recipe_digests(plan, head_factors)) {
        nlohmann::json& entry = root["buffers"].emplace_back();
        entry["section"] = section_name::weights + plan.buffers[buffer].name;
        entry["recipe"] = recipe;
        entry["checksum"] = checksum_text(checksums.at(buffer));
    }
    root["steps"] = steps_json(packed_steps(plan));
    return root.dump();
}

PackedPlan read_packed_plan(model::JsonValue root) {
    try {
        PackedPlan plan;
        const bool same_sums = root["checksum_probe"].text() == checksum_probe();
        for (const model::JsonValue& entry : root["buffers"].items()) {
            PackedBuffer& buffer = plan.buffers[entry["recipe"].text()];
            buffer.section = entry["section"].text();
            if (same_sums) buffer.checksum = read_checksum(entry["checksum"]);
        }
        for (const model::JsonValue& entry : root["steps"].items()) {
            plan.steps.push_back({entry["name"].text(), entry["kernel"].text(),
                                  entry["variant"] ? entry["variant"].text() : "",
                                  read_names(entry["operands"]), read_names(entry["writes"])});
        }
        return plan;
    } catch (const std::runtime_error&) {
        return {};
    }
}

std::string plan_mismatch(const PackedPlan& theirs, const Plan& ours) {
    if (theirs.steps.empty()) return "it has no plan that this version of coild can read";
    for (const PackedStep& step : theirs.steps) {
        if (step.variant.empty()) return "an earlier version of coild made it";
        if (is_registered(step.kernel)) continue;
        return fmt::format("its step {} needs the kernel {}, which this version of coild lacks",
                           model::printable(step.name), model::printable(step.kernel));
    }
    for (std::size_t i = 0; i < std::max(theirs.steps.size(), ours.steps.size()); i++) {
        if (i < theirs.steps.size() && i < ours.steps.size() &&
            theirs.steps[i] == packed_step(ours, ours.steps[i]))
            continue;
        return fmt::format(
            "its plan is not the one that this start needs, from step {} on",
            model::printable(i < theirs.steps.size() ? theirs.steps[i].name : ours.steps[i].name));
    }
    return {};
}

}  // namespace coild::pipe
