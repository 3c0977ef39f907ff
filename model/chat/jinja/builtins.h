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

/// What one rendering may still spend, and what it owns. Counting steps bounds its time and memory,
/// and gives the same answer on every machine. A limit on CPU time stands behind it.
class Runtime {
public:
    explicit Runtime(std::uint64_t max_steps);

    void charge(std::uint64_t steps);

    /// For bytes that are copied or compared in bulk.
    void charge_bulk(std::size_t bytes) { charge(bytes / 64); }

    /// For a value that is gone through a character or an item at a time.
    void charge_walk(const Value& value) { charge(value.weight() / 16); }

    /// For looking a key up.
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
    /// The next one by position, or else the one called `name`, or else `fallback`.
    Value take(std::string_view name, std::optional<Value> fallback = std::nullopt);

    /// Whether `take` would find one.
    bool has(std::string_view name) const;

    /// Those by position that have not been taken.
    Items take_rest();

    /// Throws if any was not taken.
    void finish(std::string_view function) const;

    Items positional;
    std::vector<std::pair<std::string, Value>> named;
    std::size_t taken = 0;
};

// operators.cpp
Value apply_operator(std::string_view symbol, const Value& a, const Value& b, Runtime& runtime);
Value get_attribute(const Value& object, const Value& name, Runtime& runtime);
Value get_item(const Value& object, const Value& key, Runtime& runtime);
Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step,
                Runtime& runtime);
Items items_of(const Value& iterable, Runtime& runtime);

// filters.cpp
bool has_filter(std::string_view name);
Value apply_filter(std::string_view name, const Value& subject, Arguments arguments,
                   Runtime& runtime);

// tests.cpp
bool has_test(std::string_view name);
bool apply_test(std::string_view name, const Value& subject, Arguments arguments, Runtime& runtime);

// functions.cpp. A function is a method of None.
bool has_method(const Value& self, std::string_view name);
Value call_method(const Value& self, std::string_view name, Arguments arguments, Runtime& runtime);

}  // namespace coild::model::jinja
