#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/loader/model.h"
#include "pipe/compile/choose_layout.h"
#include "pipe/disk/container.h"
#include "pipe/pack/manifest.h"
#include "pipe/pack/packed_plan.h"
#include "pipe/program/target.h"

namespace coild::pipe {

/// An open pack. As a source of tensors, it gives the values of those that it holds exactly, and
/// throws for a matrix that was quantised on the way in.
class Pack final : public model::TensorSource {
public:
    /// Reads and checks the small sections. Container::verify() checks the rest.
    explicit Pack(const std::filesystem::path& path);

    std::string name() const { return container_.file().path().string(); }
    const Container& container() const { return container_; }
    const Manifest& manifest() const { return manifest_; }
    const PackedPlan& plan() const { return plan_; }
    const std::map<std::string, Defines>& tunings() const { return tunings_; }
    const std::optional<Target>& target() const { return target_; }

    Presets presets(const model::Graph& graph) const;
    model::ModelFiles files() const;
    std::vector<float> head_factors() const;

    /// The compiled kernels, if they were made for exactly this plan and target. Else it logs why
    /// they are no use.
    std::optional<std::string> kernels_for(const Plan& plan, const Target& target) const;

    const PackedTensor& tensor(const std::string& name) const;
    TensorReader reader(const PackedTensor& tensor) const;

    bool contains(const std::string& name) const override;
    model::TensorInfo info(const std::string& name) const override { return tensor(name).info; }
    void read(const std::string& name, std::uint64_t first, std::span<float> out) const override;
    model::QuantBlocks read_quants(const std::string& name, std::uint64_t first,
                                   std::size_t count) const override;

private:
    TensorReader exact_reader(const std::string& name) const;

    Container container_;
    Manifest manifest_;
    PackedPlan plan_;
    std::map<std::string, Defines> tunings_;
    std::optional<Target> target_;
};

}  // namespace coild::pipe
