#include "model/checkpoint/expert_stacks.h"

#include <algorithm>
#include <map>

#include "model/io/error.h"

namespace coild::model {
namespace {

struct ExpertStacks final : TensorSource {
    struct Stack {
        std::uint64_t experts = 0;       ///< 0 if its one part is the whole stack.
        std::vector<std::string> parts;  ///< In the order of the stack's elements.
    };

    explicit ExpertStacks(Checkpoint from) : stored(std::move(from)) {}

    bool contains(const std::string& name) const override {
        return stacks.contains(name) || stored.contains(name);
    }

    TensorInfo info(const std::string& name) const override {
        if (!stacks.contains(name)) return stored.info(name);
        const auto& [experts, parts] = stacks.at(name);
        TensorInfo first = stored.info(parts[0]);
        if (experts == 0) return first;
        for (const std::string& part : parts) {
            const TensorInfo own = stored.info(part);
            if (own.shape.size() == 2 && own.shape == first.shape && own.format == first.format)
                continue;
            fail("{} must be a matrix of the same shape and type as {}.", printable(part),
                 printable(parts[0]));
        }
        return {first.format, {experts, parts.size() / experts * first.shape[0], first.shape[1]}};
    }

    void read(const std::string& name, std::uint64_t first, std::span<float> out) const override {
        if (!stacks.contains(name)) return stored.read(name, first, out);
        const std::vector<std::string>& parts = stacks.at(name).parts;
        std::uint64_t size = 1;
        for (const std::uint64_t length : stored.info(parts[0]).shape) size *= length;
        check_element_range(name, parts.size() * size, first, out.size());
        while (!out.empty()) {
            const std::size_t count = std::min(out.size(), size - first % size);
            stored.read(parts[first / size], first % size, out.first(count));
            out = out.subspan(count);
            first += count;
        }
    }

    void add(const std::string& scope, const char* name, std::initializer_list<const char*> kinds) {
        const auto part = [&](std::uint64_t expert, const char* kind) {
            return fmt::format("{}{}.{}.weight", scope, expert, kind);
        };
        Stack& stack = stacks[scope + name + ".weight"];
        for (; stored.contains(part(stack.experts, "gate_proj")); stack.experts++)
            for (const char* kind : kinds) stack.parts.push_back(part(stack.experts, kind));
    }

    Checkpoint stored;
    std::map<std::string, Stack> stacks;
};

}  // namespace

NamedTensors with_expert_stacks(NamedTensors tensors) {
    constexpr std::string_view first_part = "0.gate_proj.weight";
    const auto source = std::make_shared<ExpertStacks>(tensors.checkpoint);
    for (const std::string& name : tensors.names) {
        // gpt-oss has these names too, with biases and in another order.
        if ((name.ends_with(".experts.gate_up_proj") || name.ends_with(".experts.down_proj")) &&
            !tensors.names.contains(name + "_bias"))
            source->stacks[name + ".weight"].parts = {name};
        if (!name.ends_with(".experts." + std::string(first_part))) continue;
        const std::string scope = name.substr(0, name.size() - first_part.size());
        source->add(scope, "gate_up_proj", {"gate_proj", "up_proj"});
        source->add(scope, "down_proj", {"down_proj"});
    }
    for (const auto& [name, stack] : source->stacks) {
        for (const std::string& part : stack.parts) tensors.names.erase(part);
        tensors.names.insert(name);
    }
    return {Checkpoint(source), std::move(tensors.names)};
}

}  // namespace coild::model
