#include "pipe/weights/recipes.h"

#include <algorithm>
#include <cstring>

#include "model/weights/balance.h"

namespace coild::pipe {
namespace {

void read_vector(const model::Checkpoint& checkpoint, const VectorSource& source,
                 std::span<const float> factors, std::span<std::byte> out) {
    std::vector<float> values = source.values, elements;
    values.resize(out.size() / sizeof(float));
    for (const VectorPart& part : source.parts) {
        elements.resize(part.size);
        checkpoint.read(part.tensor, part.skipped, elements);
        for (std::size_t i = 0; i < part.size; i++)
            values[part.first + i * part.step] = elements[i];
    }
    for (std::size_t i = 0; i < factors.size(); i++)
        values[i] =
            source.balance == Balance::divide ? values[i] / factors[i] : values[i] * factors[i];
    std::memcpy(out.data(), values.data(), out.size());
}

}  // namespace

std::vector<float> balance_factors(const model::Checkpoint& checkpoint, const Plan& plan) {
    if (plan.balance_gain.empty()) return {};
    return model::balance_factors(checkpoint, plan.balance_gain);
}

std::vector<Recipe> make_recipes(const model::Checkpoint& checkpoint, const Plan& plan) {
    std::vector<Recipe> recipes;
    // Starts a recipe, and returns the factors that its balance calls for.
    const auto add = [&](BufferId buffer, const model::Format* format, Balance balance) {
        recipes.push_back({buffer, format});
        if (balance == Balance::none) return std::vector<float>();
        recipes.back().sources.push_back(plan.balance_gain);
        return balance_factors(checkpoint, plan);
    };
    for (const VectorSource& source : plan.vectors) {
        const auto factors = add(source.buffer, &model::format_named("f32"), source.balance);
        for (const VectorPart& part : source.parts)
            if (std::ranges::count(recipes.back().sources, part.tensor) == 0)
                recipes.back().sources.push_back(part.tensor);
        recipes.back().read = [=](std::span<std::byte> out) {
            read_vector(checkpoint, source, factors, out);
        };
    }
    for (const MatrixSource& source : plan.matrices) {
        const auto factors = add(source.buffer, source.format, source.balance);
        for (const model::op::Linear& part : source.matrix.parts)
            recipes.back().sources.push_back(part.weights);
        recipes.back().read = [=](std::span<std::byte> out) {
            model::pack_matrix(checkpoint, source.matrix, *source.format, factors, out);
        };
    }
    std::ranges::sort(recipes, {}, &Recipe::buffer);
    return recipes;
}

}  // namespace coild::pipe
