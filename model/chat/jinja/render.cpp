#include "model/chat/jinja/render.h"

#include "model/chat/jinja/builtins.h"
#include "model/io/error.h"

namespace coild::model::jinja {

/// Each macro call, each iteration of a loop and each captured body has its own scope. An `if` does
/// not.
struct Scope {
    Variables variables;
    std::shared_ptr<Scope> outer;
};

namespace {

constexpr int max_render_depth = 250;

class Renderer {
public:
    Renderer(Variables variables, std::uint64_t max_steps)
        : rendering_(max_steps), scope_(std::make_shared<Scope>(Scope{std::move(variables)})) {}

    MarkedText run(const Node& body) {
        try {
            execute(body);
        } catch (const Refusal&) {
            throw;
        } catch (const OutOfSteps& error) {
            throw OutOfSteps(fmt::format("line {}: {}", line_, error.what()));
        } catch (const std::runtime_error& error) {
            fail("line {}: {}", line_, error.what());
        }
        return std::move(out_);
    }

private:
    using Kind = Node::Kind;
    enum class Flow { on, loop_break, loop_continue };

    void enter(const Node& node) {
        line_ = node.line;
        rendering_.charge(1);
        if (++depth_ > max_render_depth)
            fail("it recurses deeper than {} levels", max_render_depth);
    }

    /// Returns the scope that was current. An error ends the rendering, so nothing need undo this.
    std::shared_ptr<Scope> open_scope(std::shared_ptr<Scope> outer) {
        return std::exchange(scope_, std::make_shared<Scope>(Scope{{}, std::move(outer)}));
    }

    Flow execute(const Node& node) {
        enter(node);
        const Flow flow = execute_entered(node);
        --depth_;
        return flow;
    }

    Flow execute_entered(const Node& node) {
        const std::vector<Node>& children = node.children;
        switch (node.kind) {
            case Kind::body:
                for (const Node& child : children) {
                    if (const Flow flow = execute(child); flow != Flow::on) return flow;
                }
                break;
            case Kind::branch:
                for (std::size_t at = 0; at < children.size(); at += 2) {
                    if (evaluate(children[at]).is_true()) return execute(children[at + 1]);
                }
                break;
            case Kind::print:
                print(evaluate(children[0]));
                break;
            case Kind::assignment:
                assign(children[0], evaluate(children[1]));
                break;
            case Kind::macro:
                define(node);
                break;
            case Kind::loop:
                return loop(node);
            case Kind::loop_break:
                return Flow::loop_break;
            default:
                return Flow::loop_continue;
        }
        return Flow::on;
    }

    void print(const Value& value) {
        const Value text = apply_filter("string", value, {}, rendering_);
        rendering_.charge_bulk(text.weight());
        out_.append(text.text());
        check_size(out_.size());
    }

    void define(const Node& macro) {
        scope_->variables[macro.name] = Value(Callable{macro.name, Value(), &macro, scope_});
    }

    void assign(const Node& target, const Value& value) {
        if (target.kind == Kind::variable) {
            scope_->variables[target.name] = value;
        } else if (target.kind == Kind::attribute) {
            const Value object = evaluate(target.children[0]);
            if (object.if_namespace() == nullptr) object.refuse_as("a namespace");
            rendering_.charge_search(object.if_namespace()->members, target.value);
            set_member(object.if_namespace()->members, target.value, value);
        } else {
            const Items items = items_of(value, rendering_);
            if (items.size() != target.children.size()) {
                fail("it unpacks {} values into {} names", items.size(), target.children.size());
            }
            for (std::size_t at = 0; at < items.size(); ++at)
                assign(target.children[at], items[at]);
        }
    }

    Value loop_state(const Items& items, std::size_t at) {
        static const Items keys{Value("index"),     Value("index0"),   Value("first"),
                                Value("last"),      Value("length"),   Value("revindex"),
                                Value("revindex0"), Value("previtem"), Value("nextitem")};
        const std::size_t count = items.size();
        const Items values{Value(at + 1),
                           Value(at),
                           Value(at == 0),
                           Value(at + 1 == count),
                           Value(count),
                           Value(count - at),
                           Value(count - at - 1),
                           at > 0 ? items[at - 1] : Value(Undefined{"previtem"}),
                           at + 1 < count ? items[at + 1] : Value(Undefined{"nextitem"})};
        rendering_.charge(keys.size());
        Members members;
        for (std::size_t i = 0; i < keys.size(); ++i) members.emplace_back(keys[i], values[i]);
        return Value(std::move(members));
    }

    Flow loop(const Node& node) {
        const Node& target = node.children[0];
        Items items = items_of(evaluate(node.children[1]), rendering_);
        const std::shared_ptr<Scope> outer = open_scope(scope_);
        std::erase_if(items, [&](const Value& item) {
            assign(target, item);
            return !evaluate(node.children[2]).is_true();
        });
        // Jinja runs the `else` unless some iteration reached the end of the body.
        bool completed = false;
        for (std::size_t at = 0; at < items.size(); ++at) {
            open_scope(outer);
            assign(target, items[at]);
            scope_->variables["loop"] = loop_state(items, at);
            const Flow flow = execute(node.children[3]);
            if (flow == Flow::loop_break) break;
            completed = completed || flow == Flow::on;
        }
        open_scope(outer);
        const Flow flow = completed ? Flow::on : execute(node.children[4]);
        scope_ = outer;
        return flow;
    }

    Value evaluate(const Node& node) {
        enter(node);
        Value value = (this->*evaluator_of(node.kind))(node);
        --depth_;
        return value;
    }

    // One function for each kind keeps stack frames small, as a coroutine has a small stack.
    static Value (Renderer::*evaluator_of(Kind kind))(const Node&) {
        switch (kind) {
            case Kind::constant:
                return &Renderer::constant;
            case Kind::variable:
                return &Renderer::variable;
            case Kind::dict:
                return &Renderer::dict;
            case Kind::call:
                return &Renderer::call;
            case Kind::filter:
            case Kind::test:
                return &Renderer::filter_or_test;
            case Kind::negation:
            case Kind::logic:
            case Kind::choice:
                return &Renderer::conditional;
            case Kind::capture:
                return &Renderer::capture;
            default:
                return &Renderer::operation;
        }
    }

    Value constant(const Node& node) { return node.value; }

    Value variable(const Node& node) {
        for (const Scope* scope = scope_.get(); scope != nullptr; scope = scope->outer.get()) {
            const auto found = scope->variables.find(node.name);
            if (found != scope->variables.end()) return found->second;
        }
        return has_method(Value(), node.name) ? Value(Callable{node.name})
                                              : Value(Undefined{node.name});
    }

    Value dict(const Node& node) {
        Members members;
        for (std::size_t at = 0; at < node.children.size(); at += 2) {
            Value key = evaluate(node.children[at]);
            rendering_.charge_search(members, key);
            set_member(members, std::move(key), evaluate(node.children[at + 1]));
        }
        return Value(std::move(members));
    }

    Value conditional(const Node& node) {
        Value first = evaluate(node.children[0]);
        if (node.kind == Kind::negation) return Value(!first.is_true());
        if (node.kind == Kind::choice) return evaluate(node.children[first.is_true() ? 1 : 2]);
        if (first.is_true() == (node.name == "or")) return first;
        return evaluate(node.children[1]);
    }

    /// Evaluates the kinds of node that always need the values of all their children.
    Value operation(const Node& node) {
        Items parts;
        parts.reserve(node.children.size());
        for (const Node& child : node.children) parts.push_back(evaluate(child));
        switch (node.kind) {
            case Kind::attribute:
                return get_attribute(parts[0], node.value, rendering_);
            case Kind::item:
                return get_item(parts[0], parts[1], rendering_);
            case Kind::slice:
                return get_slice(parts[0], parts[1], parts[2], parts[3], rendering_);
            case Kind::binary:
                return apply_operator(node.name, parts[0], parts[1], rendering_);
            default:
                return Value(std::move(parts),
                             node.kind == Kind::tuple ? List::Kind::tuple : List::Kind::list);
        }
    }

    Value capture(const Node& node) {
        MarkedText text = std::exchange(out_, {});
        std::shared_ptr<Scope> outer = open_scope(scope_);
        execute(node.children[0]);
        scope_ = std::move(outer);
        std::swap(text, out_);
        return Value(std::move(text));
    }

    Arguments arguments_of(const Node& node) {
        Arguments arguments;
        for (std::size_t at = 1; at < node.children.size(); ++at) {
            const Node& child = node.children[at];
            if (child.kind == Kind::keyword) {
                arguments.named.emplace_back(child.name, evaluate(child.children[0]));
            } else {
                arguments.positional.push_back(evaluate(child));
            }
        }
        return arguments;
    }

    Value filter_or_test(const Node& node) {
        const Value subject = evaluate(node.children[0]);
        if (node.kind == Kind::filter)
            return apply_filter(node.name, subject, arguments_of(node), rendering_);
        return Value(apply_test(node.name, subject, arguments_of(node), rendering_));
    }

    Value call(const Node& node) {
        const Value function = evaluate(node.children[0]);
        if (const Undefined* unknown = function.if_undefined()) {
            fail("it calls \"{}\", which is undefined or which coild does not implement",
                 printable(unknown->name));
        }
        const Callable* callable = function.if_callable();
        if (callable == nullptr) function.refuse_as("a function");
        if (callable->macro != nullptr) return call_macro(*callable, arguments_of(node));
        return call_method(callable->self, callable->name, arguments_of(node), rendering_);
    }

    Value call_macro(const Callable& callable, Arguments arguments) {
        if (callable.scope.expired())
            fail("it calls {} outside the block that defines it", callable.name);
        std::shared_ptr<Scope> caller = open_scope(callable.scope.lock());
        const std::vector<Node>& children = callable.macro->children;
        for (std::size_t at = 1; at < children.size(); ++at) {
            const Node& parameter = children[at];
            rendering_.charge(1 + arguments.named.size());
            const bool given = arguments.has(parameter.name);
            Value value = given ? arguments.take(parameter.name) : evaluate(parameter.children[0]);
            scope_->variables[parameter.name] = std::move(value);
        }
        arguments.finish(callable.name);
        Value text = evaluate(children[0]);
        scope_ = std::move(caller);
        return text;
    }

    Rendering rendering_;
    std::shared_ptr<Scope> scope_;
    MarkedText out_;
    int line_ = 1;
    int depth_ = 0;
};

}  // namespace

MarkedText render(const Node& body, Variables variables, std::uint64_t max_steps) {
    return Renderer(std::move(variables), max_steps).run(body);
}

}  // namespace coild::model::jinja
