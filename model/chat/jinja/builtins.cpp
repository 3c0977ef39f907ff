#include "model/chat/jinja/builtins.h"

#include <algorithm>

#include "model/io/error.h"

namespace coild::model::jinja {
namespace {

constexpr std::time_t max_render_cpu_s = 10;

std::time_t thread_cpu_s() {
    std::timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec;
}

}  // namespace

Rendering::Rendering(std::uint64_t max_steps) : max_steps_(max_steps), start_s_(thread_cpu_s()) {}

void Rendering::charge(std::uint64_t steps) {
    if (steps > max_steps_ - steps_) {
        throw OutOfSteps(fmt::format("it passes the limit of {} steps", with_commas(max_steps_)));
    }
    steps_ += steps;
    if (++charges_ % 1024 == 0 && thread_cpu_s() - start_s_ > max_render_cpu_s) {
        fail("it passes the limit of {} seconds", max_render_cpu_s);
    }
}

Value Arguments::take(std::string_view name, std::optional<Value> fallback) {
    if (taken < positional.size()) return positional[taken++];
    for (auto argument = named.begin(); argument != named.end(); ++argument) {
        if (argument->first != name) continue;
        Value value = std::move(argument->second);
        named.erase(argument);
        return value;
    }
    if (!fallback) fail("the argument \"{}\" is missing", name);
    return *fallback;
}

bool Arguments::has(std::string_view name) const {
    return taken < positional.size() ||
           std::ranges::any_of(named, [&](const auto& argument) { return argument.first == name; });
}

Items Arguments::take_rest() {
    const auto first = static_cast<std::ptrdiff_t>(std::exchange(taken, positional.size()));
    return {positional.begin() + first, positional.end()};
}

void Arguments::finish(std::string_view function) const {
    if (!named.empty())
        fail("{} takes no argument \"{}\" here", function, printable(named[0].first));
    if (taken < positional.size()) fail("{} takes only {} arguments here", function, taken);
}

}  // namespace coild::model::jinja
