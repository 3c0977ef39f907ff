// The values that a template computes with. They behave as Python's do.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "model/tokenizer/marked_text.h"

namespace coild::model::jinja {

/// These limits count everything that a value holds, so they bound the cost of any walk over it.
inline constexpr std::size_t max_value_bytes = 64 << 20;
inline constexpr std::size_t max_value_depth = 64;

/// Throws if a value that is being built has become too large.
void check_size(std::size_t bytes);

class Value;
struct Node;
struct Scope;
using Items = std::vector<Value>;
using Members = std::vector<std::pair<Value, Value>>;

struct Undefined {
    std::string name;  ///< The name that was looked up.
};

struct None {};

struct List {
    enum class Kind { list, tuple, generator };  ///< A generator is true even when it is empty.
    Items items;
    Kind kind;
};

/// The only mutable value. The Rendering owns it, so one that refers to itself does not leak.
struct Namespace {
    Members members;
};

struct Callable;

class Value {
public:
    /// Makes None. It is not inline because GCC 12 would then miscompile a conditional expression
    /// that initialises a const Value with it.
    Value();
    explicit Value(Undefined undefined);
    explicit Value(bool flag) : data_(flag) {}
    explicit Value(std::int64_t integer) : data_(integer) {}
    explicit Value(std::size_t count) : data_(static_cast<std::int64_t>(count)) {}
    explicit Value(double number) : data_(number) {}
    explicit Value(MarkedText text);
    explicit Value(const char* text) : Value(MarkedText(text)) {}
    explicit Value(Items items, List::Kind kind = List::Kind::list);
    explicit Value(Members members);
    explicit Value(Namespace* shared) : data_(shared) {}
    explicit Value(Callable callable);

    /// Each of these is null unless the value is of that type.
    const Undefined* if_undefined() const { return held<Undefined>(); }
    const bool* if_flag() const { return std::get_if<bool>(&data_); }
    const std::int64_t* if_integer() const { return std::get_if<std::int64_t>(&data_); }
    const double* if_float() const { return std::get_if<double>(&data_); }
    const MarkedText* if_text() const { return held<MarkedText>(); }
    const List* if_list() const { return held<List>(); }
    const Members* if_dict() const { return held<Members>(); }
    const Callable* if_callable() const { return held<Callable>(); }
    Namespace* if_namespace() const;

    bool is_none() const { return std::holds_alternative<None>(data_); }
    bool is_whole() const { return if_flag() != nullptr || if_integer() != nullptr; }
    bool is_number() const { return is_whole() || if_float() != nullptr; }
    bool is_true() const;

    /// Each of these throws unless the value is of that type. A flag is an integer.
    std::int64_t integer() const;
    double number() const;
    const MarkedText& text() const;
    const Members& dict() const;

    /// Throws an error that names the value's type and the one that was wanted.
    [[noreturn]] void refuse_as(std::string_view wanted) const;

    /// Returns roughly the size in bytes of the value and everything that it holds.
    std::size_t weight() const { return weight_; }

private:
    template <typename Type>
    const Type* held() const {
        const auto* pointer = std::get_if<std::shared_ptr<const Type>>(&data_);
        return pointer != nullptr ? pointer->get() : nullptr;
    }

    void count_in(const Value& part);
    std::string_view type_name() const;

    std::variant<None, bool, std::int64_t, double, Namespace*, std::shared_ptr<const Undefined>,
                 std::shared_ptr<const MarkedText>, std::shared_ptr<const List>,
                 std::shared_ptr<const Members>, std::shared_ptr<const Callable>>
        data_;
    std::uint32_t weight_ = sizeof(Value);
    std::uint32_t depth_ = 0;
};

/// A macro, or else a built-in function or a method of `self`.
struct Callable {
    std::string name;
    Value self;
    const Node* macro = nullptr;
    std::weak_ptr<Scope> scope;  ///< Where the macro was defined.
};

bool operator==(const Value& a, const Value& b);

/// Throws if Python would not order the two.
bool is_less(const Value& a, const Value& b);

/// Returns null if there is no such key.
const Value* find_member(const Members& members, const Value& key);
void set_member(Members& members, Value key, Value value);
Members sorted_by_key(Members members);

/// Python's `str`.
MarkedText to_text(const Value& value);

}  // namespace coild::model::jinja
