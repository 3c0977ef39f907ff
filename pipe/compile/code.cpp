#include "pipe/compile/code.h"

#include <algorithm>

namespace coild::pipe::code {

Epilogue* Instruction::epilogue() {
    if (auto* product = as<Product>()) return &product->epilogue;
    if (auto* combine = as<Combine>()) return &combine->epilogue;
    return nullptr;
}

std::optional<View> Instruction::overwritten() const {
    if (as<Rotate>() != nullptr) return inputs.front();
    const Epilogue* own = const_cast<Instruction*>(this)->epilogue();
    if (own != nullptr && own->mode == kernels::output_add) return inputs.back();
    return std::nullopt;
}

bool Instruction::takes_slices() const {
    if (const auto* norm = as<Norm>()) return norm->tensors.size != width;
    return as<Elementwise>() != nullptr || as<Rotate>() != nullptr || as<StoreKv>() != nullptr ||
           as<Attention>() != nullptr || as<Route>() != nullptr || as<Convolve>() != nullptr ||
           as<DeltaRule>() != nullptr;
}

Instruction& Code::append(Instruction instruction) {
    instruction.order = list_.empty() ? 0 : list_.back().order + 1;
    Instruction& added = list_.emplace_back(std::move(instruction));
    for (const View& input : added.inputs) input.source->users.push_back(&added);
    return added;
}

Instruction& Code::interpose(Kind kind, Instruction& user, std::size_t input) {
    const View view = user.inputs.at(input);
    const auto place = std::ranges::find(list_, &user, [](Instruction& one) { return &one; });
    Instruction& added = *list_.insert(place, {.kind = std::move(kind),
                                               .width = view.width,
                                               .layer = user.layer,
                                               .order = user.order,
                                               .rows = user.rows});
    set_input(added, 0, view);
    set_input(user, input, added.result());
    return added;
}

void Code::set_input(Instruction& user, std::size_t input, View view) {
    if (input == user.inputs.size()) {
        user.inputs.emplace_back();
    } else {
        std::vector<Instruction*>& users = user.inputs[input].source->users;
        users.erase(std::ranges::find(users, &user));
    }
    user.inputs[input] = view;
    view.source->users.push_back(&user);
}

void Code::replace(Instruction& old, View view) {
    while (!old.users.empty()) {
        Instruction& user = *old.users.back();
        const auto input = std::ranges::find(user.inputs, &old, &View::source);
        set_input(user, input - user.inputs.begin(),
                  {view.source, view.first + input->first, input->width});
    }
    drop(old);
}

void Code::drop(Instruction& instruction) {
    for (const View& input : instruction.inputs) std::erase(input.source->users, &instruction);
    instruction.inputs.clear();
}

void Code::sweep() {
    list_.remove_if([](const Instruction& one) { return one.inputs.empty() && one.users.empty(); });
}

bool is_whole(View view) {
    const std::optional<View> overwritten = view.source->overwritten();
    return view == view.source->result() && (!overwritten || is_whole(*overwritten));
}

bool is_dead_from(View view, std::size_t order, const Instruction& except) {
    const auto overlaps = [&](const View& other) {
        return other.source == view.source && other.first < view.first + view.width &&
               view.first < other.first + other.width;
    };
    return std::ranges::all_of(view.source->users, [&](const Instruction* user) {
        return user == &except || user->order < order ||
               std::ranges::none_of(user->inputs, overlaps);
    });
}

Instruction* exclusive_source(View view) {
    return view == view.source->result() && view.source->users.size() == 1 ? view.source : nullptr;
}

}  // namespace coild::pipe::code
