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

Layout Source::choose_layout(const EngineOptions& options, const Device& device) const {
    return pipe::choose_layout(model, as_opened_, options, device, presets);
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
