// The operators, filters, tests, methods and functions that a template may use.
#pragma once

#include <cstdint>
#include <ctime>
#include <deque>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/chat/jinja/value.h"

namespace coild::model::jinja {

/// What `raise_exception` throws.
struct Refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// A rendering has taken all the steps that it was given.
struct OutOfSteps : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// The state of one rendering: its budget of steps and its namespaces. The budget bounds time and
/// memory, and runs out at the same point on every machine. A limit on CPU time is a second line of
/// defence.
class Rendering {
public:
    explicit Rendering(std::uint64_t max_steps);

    void charge(std::uint64_t steps);

    /// Charges for copying or comparing bytes in bulk.
    void charge_bulk(std::size_t bytes) { charge(bytes / 64); }

    /// Charges for going through a value one character or item at a time.
    void charge_walk(const Value& value) { charge(value.weight() / 16); }

    /// Charges for looking up a key.
    void charge_search(const Members& members, const Value& key) {
        charge_bulk(members.size() * key.weight());
    }

    Namespace* new_namespace() { return &namespaces_.emplace_back(); }

private:
    std::uint64_t max_steps_;
    std::uint64_t steps_ = 0;
    std::uint64_t charges_ = 0;
    std::time_t start_s_;
    std::deque<Namespace> namespaces_;
};

/// The arguments of one call, which the function takes in the order of its parameters.
struct Arguments {
    /// Returns the next positional argument, or else the one called `name`, or else `fallback`.
    Value take(std::string_view name, std::optional<Value> fallback = std::nullopt);

    /// Whether `take` would find one.
    bool has(std::string_view name) const;

    /// Returns the positional arguments that have not been taken.
    Items take_rest();

    /// Throws if an argument was left over.
    void finish(std::string_view function) const;

    Items positional;
    std::vector<std::pair<std::string, Value>> named;
    std::size_t taken = 0;
};

// operators.cpp
Value apply_operator(std::string_view symbol, const Value& a, const Value& b, Rendering& rendering);
Value get_attribute(const Value& object, const Value& name, Rendering& rendering);
Value get_item(const Value& object, const Value& key, Rendering& rendering);
Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step,
                Rendering& rendering);
Items items_of(const Value& iterable, Rendering& rendering);

// filters.cpp
bool has_filter(std::string_view name);
Value apply_filter(std::string_view name, const Value& subject, Arguments arguments,
                   Rendering& rendering);

// tests.cpp
bool has_test(std::string_view name);
bool apply_test(std::string_view name, const Value& subject, Arguments arguments,
                Rendering& rendering);

// functions.cpp. A free function is treated as a method of None.
bool has_method(const Value& self, std::string_view name);
Value call_method(const Value& self, std::string_view name, Arguments arguments,
                  Rendering& rendering);

}  // namespace coild::model::jinja
