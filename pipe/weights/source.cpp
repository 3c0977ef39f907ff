#include "pipe/weights/source.h"

#include <algorithm>

#include "model/io/error.h"
#include "pipe/disk/container.h"
#include "pipe/program/target.h"
#include "pipe/weights/recipes.h"

namespace coild::pipe {

Source::Source(model::Model opened)
    : model(std::move(opened)),
      reuse_buffers([](const auto&... /*arguments*/) {}),
      find_kernels([](const auto&... /*arguments*/) { return std::nullopt; }),
      as_opened_(model.checkpoint) {}

void Source::apply_updates(std::span<const std::string> paths) {
    if (paths.empty()) return;
    model::TensorSet tensors(model);
    for (const std::string& path : paths) {
        tensors = with_update(tensors, path);
        updated_.insert(tensors.touched().begin(), tensors.touched().end());
    }
    model.checkpoint = tensors.tensors();
}

void Source::add_adapter(const std::filesystem::path& path) {
    const model::Parameters parameters(model.graph, as_opened_);
    adapters.push_back(
        std::make_shared<const model::Adapter>(model::read_adapter(path, model.graph, parameters)));
}

void Source::set_draft(Source other) {
    const model::Graph& graph = other.model.graph;
    const auto refuse = [&](const std::string& reason) {
        model::fail("{} cannot draft for {}: {}.", other.model.origin, model.origin, reason);
    };
    if (graph.is_encoder() || model.graph.is_encoder()) refuse("an encoder generates nothing");
    if (!graph.all<model::op::Convolve>().empty() || !graph.all<model::op::DeltaRule>().empty())
        refuse("it has a recurrent state, which coild does not implement for a draft model");
    // Models of one family differ in their special tokens and their padding.
    const model::Tokenizer &ours = model.tokenizer, &theirs = other.model.tokenizer;
    const std::size_t common = std::min(ours.size(), theirs.size());
    std::size_t equal = 0;
    for (model::Token token = 0; static_cast<std::size_t>(token) < common; token++)
        equal += ours.bytes(token) == theirs.bytes(token) ? 1 : 0;
    if (equal < ours.size() / 100 * 95) {
        refuse(
            fmt::format("their tokenizers share only {} of {} tokens. Choose a model of the "
                        "same family",
                        model::with_commas(equal), model::with_commas(ours.size())));
    }
    draft = std::make_shared<const Source>(std::move(other));
}

Layout Source::choose_layout(const EngineOptions& options, const Devices& devices) const {
    Companions companions{.draft = draft ? &draft->model.graph : nullptr};
    for (const auto& adapter : adapters) {
        AdapterRanks& ranks = companions.adapters.emplace_back();
        for (const auto& [name, pair] : *adapter)
            ranks[name] = static_cast<std::uint32_t>(pair.rank);
    }
    return pipe::choose_layout(model, as_opened_, options, devices, presets, companions);
}

std::vector<Recipe> Source::recipes(const Plan& plan) const {
    std::vector<Recipe> recipes = make_recipes(model.checkpoint, plan);
    std::vector<Recipe*> untouched;
    for (Recipe& recipe : recipes) {
        const auto is_updated = [&](const std::string& name) { return updated_.contains(name); };
        if (std::ranges::none_of(recipe.sources, is_updated)) {
            untouched.push_back(&recipe);
            continue;
        }
        recipe.read = [read = recipe.read, format = recipe.format,
                       name = plan.buffers[recipe.buffer].name](std::span<std::byte> out) {
            read(out);
            if (!format->panels.all_finite(out))
                model::fail("The updates would make {} NaN or infinite, as {}.", name,
                            format->name);
        };
    }
    reuse_buffers(plan, balance_factors(model.checkpoint, plan), untouched);
    return recipes;
}

model::TensorSet with_update(const model::TensorSet& tensors, const std::filesystem::path& path) {
    if (is_pack(path))
        model::fail("{} is a pack, which cannot be an update. Serve it as --model.", path.string());
    return tensors.with(path);
}

}  // namespace coild::pipe
