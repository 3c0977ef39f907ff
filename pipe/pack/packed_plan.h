// The plan as a pack records it. It is a cache: what runs is always the plan that this coild makes
// from the model's config, and the record says which of the pack's other parts suit that plan.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/io/json_file.h"
#include "pipe/plan/plan.h"
#include "pipe/weights/checksum.h"

namespace coild::pipe {

struct PackedStep {
    std::string name;
    std::string kernel;
    std::string variant;
    std::vector<std::string> operands;
    std::vector<std::string> writes;

    bool operator==(const PackedStep&) const = default;
};

/// A section that is a buffer of weights, byte for byte.
struct PackedBuffer {
    std::string section;
    std::optional<Checksum> checksum;  ///< Absent if it was summed in another way than ours.
};

struct PackedPlan {
    std::vector<PackedStep> steps;
    std::map<std::string, PackedBuffer> buffers;  ///< By their recipes' digests.
};

/// A plan's steps, with names in the place of numbers.
std::vector<PackedStep> packed_steps(const Plan& plan);

/// Those steps as a JSON list.
nlohmann::json steps_json(std::span<const PackedStep> steps);

/// For each buffer of weights, a digest of how it is made. From the same tensors, buffers with the
/// same digest have the same bytes.
std::map<BufferId, std::string> recipe_digests(const Plan& plan,
                                               std::span<const float> head_factors);

std::string plan_json(const Plan& plan, std::span<const float> head_factors,
                      const std::map<BufferId, Checksum>& checksums);

/// Empty if another version of coild wrote it in a form that this one does not know.
PackedPlan read_packed_plan(model::JsonValue root);

/// How a pack's plan differs from ours, as a clause. Empty if each of its steps has a kernel in the
/// registry and is the step that we have in its place.
std::string plan_mismatch(const PackedPlan& theirs, const Plan& ours);

}  // namespace coild::pipe
