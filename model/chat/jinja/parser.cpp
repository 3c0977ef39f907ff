// Recursive descent, with Jinja's order of precedence.
#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "model/chat/jinja/builtins.h"
#include "model/chat/jinja/lexer.h"
#include "model/chat/jinja/syntax.h"
#include "model/io/error.h"

namespace coild::model::jinja {
namespace {

constexpr int max_nesting = 48;  ///< It limits brackets and statements within each other.
/// It limits the tree, which a long chain of operators also deepens.
constexpr int max_height = 200;

class Parser {
public:
    explicit Parser(std::string_view source) : lexemes_(lex(source)) {}

    Node run() { return body({}); }

private:
    using Kind = Node::Kind;
    using Words = std::initializer_list<std::string_view>;

    /// Adds one to a counter for as long as it lives.
    class Inside {
    public:
        explicit Inside(int& counter) : counter_(++counter) {}
        Inside(const Inside&) = delete;
        Inside& operator=(const Inside&) = delete;
        ~Inside() { --counter_; }

    private:
        int& counter_;
    };

    const Lexeme& peek(std::size_t ahead = 0) const {
        return lexemes_[std::min(at_ + ahead, lexemes_.size() - 1)];
    }
    const std::string& take() { return lexemes_[std::min(at_++, lexemes_.size() - 1)].text; }
    bool sees(Lexeme::Kind kind) const { return peek().kind == kind; }

    bool sees(Words words, std::size_t ahead = 0) const {
        const Lexeme& next = peek(ahead);
        return (next.kind == Lexeme::Kind::name || next.kind == Lexeme::Kind::symbol) &&
               std::ranges::count(words, next.text) > 0;
    }

    bool accept(std::string_view word) { return sees({word}) && !take().empty(); }

    [[noreturn]] void refuse(std::string_view reason) const {
        fail("line {}: {}", peek().line, reason);
    }

    [[noreturn]] void expected(std::string_view what) const {
        if (sees(Lexeme::Kind::end))
            refuse(fmt::format("the template ends where it needs {}", what));
        refuse(fmt::format("it has \"{}\" where it needs {}", printable(peek().text), what));
    }

    void expect(std::string_view word) {
        if (!accept(word)) expected(fmt::format("\"{}\"", word));
    }

    const std::string& expect(Lexeme::Kind kind, std::string_view what) {
        if (!sees(kind)) expected(what);
        return take();
    }

    const std::string& name() { return expect(Lexeme::Kind::name, "a name"); }
    void close() { expect(Lexeme::Kind::close, "the end of the tag"); }

    Inside nest() {
        if (nesting_ >= max_nesting)
            refuse(fmt::format("it nests deeper than {} levels", max_nesting));
        return Inside(nesting_);
    }

    void adopt(Node& parent, Node child) const {
        parent.height = std::max(parent.height, child.height + 1);
        if (parent.height > max_height)
            refuse(fmt::format("it chains more than {} operations", max_height));
        parent.children.push_back(std::move(child));
    }

    Node make(Kind kind, std::string_view label = {}) const {
        return {.kind = kind, .line = peek().line, .name = std::string(label)};
    }

    Node constant(Value value) const { return {.line = peek().line, .value = std::move(value)}; }

    /// Makes `node` the first child of a new node, which takes its place.
    void wrap(Node& node, Kind kind, std::string_view label = {}) const {
        Node child = std::exchange(node, make(kind, label));
        adopt(node, std::move(child));
    }

    // Statements.

    /// Reads up to a statement that starts with one of `ends`, and stops before that word.
    Node body(Words ends) {
        const Inside inside = nest();
        Node node = make(Kind::body);
        while (!sees(Lexeme::Kind::end)) {
            if (sees(Lexeme::Kind::statement)) {
                take();
                if (sees(ends)) return node;
                adopt(node, statement());
                close();
                continue;
            }
            const bool is_text = sees(Lexeme::Kind::text);
            const std::string& text = take();
            Node printed = is_text ? constant(Value(MarkedText(text))) : expressions();
            if (!is_text) close();
            wrap(printed, Kind::print);
            adopt(node, std::move(printed));
        }
        if (ends.size() > 0) expected(*std::rbegin(ends));
        return node;
    }

    Node body_until(std::string_view end) {
        close();
        Node node = body({end});
        take();
        return node;
    }

    /// Parses a body that is rendered on its own, so `break` cannot reach a loop outside it.
    Node capture_until(std::string_view end) {
        const int loops = std::exchange(loops_, 0);
        Node node = body_until(end);
        loops_ = loops;
        wrap(node, Kind::capture);
        return node;
    }

    Node statement() {
        const std::string& word = name();
        if (word == "if") return branch();
        if (word == "for") return loop();
        if (word == "set") return assignment();
        if (word == "macro") return macro();
        if (word == "generation" || word == "filter") {
            Node node = word == "filter" ? filtered_capture("endfilter", true)
                                         : capture_until("endgeneration");
            wrap(node, Kind::print);
            return node;
        }
        if (word == "break" || word == "continue") {
            if (loops_ == 0) refuse(word + " is outside any loop");
            return make(word == "break" ? Kind::loop_break : Kind::loop_continue);
        }
        if (word.starts_with("end") || word == "else" || word == "elif")
            refuse(word + " is unexpected");
        refuse(fmt::format("coild does not implement the statement \"{}\"", printable(word)));
    }

    Node branch() {
        const Inside inside(conditions_);
        Node node = make(Kind::branch);
        for (std::string_view word = "if"; word != "endif"; word = take()) {
            adopt(node, word == "else" ? constant(Value(true)) : expression());
            close();
            adopt(node, word == "else" ? body({"endif"}) : body({"elif", "else", "endif"}));
        }
        return node;
    }

    Node loop() {
        Node node = make(Kind::loop);
        adopt(node, target());
        expect("in");
        adopt(node, several(&Parser::disjunction));
        adopt(node, accept("if") ? expression() : constant(Value(true)));
        if (sees({"recursive"})) refuse("coild does not implement \"recursive\" loops");
        close();
        ++loops_;
        adopt(node, body({"else", "endfor"}));
        --loops_;
        adopt(node, take() == "else" ? body_until("endfor") : make(Kind::body));
        return node;
    }

    Node single_target() {
        if (accept("(")) {
            const Inside inside = nest();
            Node node = target();
            expect(")");
            return node;
        }
        Node node = make(Kind::variable, name());
        if (accept(".")) attribute(node);
        return node;
    }

    Node target() { return several(&Parser::single_target); }

    Node assignment() {
        Node node = make(Kind::assignment);
        adopt(node, target());
        adopt(node, accept("=") ? expressions() : filtered_capture("endset", false));
        return node;
    }

    /// The filters are written before the body that they apply to.
    Node filtered_capture(std::string_view end, bool starts_with_filter) {
        Node node;
        if (starts_with_filter) filter(node);
        while (accept("|")) filter(node);
        Node captured = capture_until(end);
        Node* subject = &node;
        for (; subject->kind == Kind::filter; subject = subject->children.data()) {
            subject->height += captured.height;
        }
        *subject = std::move(captured);
        return node;
    }

    Node macro() {
        Node node = make(Kind::macro, name());
        adopt(node, Node());
        expect("(");
        for (bool first = true; goes_on(first, ")"); first = false) {
            Node parameter = make(Kind::keyword, name());
            adopt(parameter,
                  accept("=") ? expression() : constant(Value(Undefined{parameter.name})));
            adopt(node, std::move(parameter));
        }
        node.children[0] = capture_until("endmacro");
        node.height = std::max(node.height, node.children[0].height + 1);
        return node;
    }

    // Expressions.

    /// Steps to the next item of a list with commas, unless it is at `end`.
    bool goes_on(bool first, std::string_view end) {
        if (!first && !sees({end})) expect(",");
        return !accept(end);
    }

    /// Parses one item, or a tuple of items separated by commas.
    Node several(Node (Parser::*item)()) {
        Node node = (this->*item)();
        if (sees({","})) wrap(node, Kind::tuple);
        while (accept(",") && !sees({")", "in", "="}) && !sees(Lexeme::Kind::close)) {
            adopt(node, (this->*item)());
        }
        return node;
    }

    Node expressions() { return several(&Parser::expression); }

    Node expression() {
        const Inside inside = nest();
        Node node = disjunction();
        while (accept("if")) {
            const Inside conditional(conditions_);
            Node choice = disjunction();
            wrap(choice, Kind::choice);
            adopt(choice, std::move(node));
            adopt(choice, accept("else") ? expression() : constant(Value(Undefined{"else"})));
            node = std::move(choice);
        }
        return node;
    }

    Node chain(Kind kind, Words operators, Node (Parser::*operand)()) {
        Node node = (this->*operand)();
        while (sees(operators)) {
            wrap(node, kind, take());
            adopt(node, (this->*operand)());
        }
        return node;
    }

    Node disjunction() { return chain(Kind::logic, {"or"}, &Parser::conjunction); }
    Node conjunction() { return chain(Kind::logic, {"and"}, &Parser::negation); }
    Node sum() { return chain(Kind::binary, {"+", "-"}, &Parser::concatenation); }
    Node concatenation() { return chain(Kind::binary, {"~"}, &Parser::product); }
    Node product() { return chain(Kind::binary, {"*", "/", "//", "%"}, &Parser::power); }
    Node power() { return chain(Kind::binary, {"**"}, &Parser::filtered); }

    Node negation() {
        if (!accept("not")) return comparison();
        const Inside inside = nest();
        Node node = negation();
        wrap(node, Kind::negation);
        return node;
    }

    // "a < b < c" becomes "a < b and b < c", with the middle parsed a second time.
    Node comparison() {
        const auto sees_operator = [&] {
            return sees({"==", "!=", "<", "<=", ">", ">=", "in"}) ||
                   (sees({"not"}) && sees({"in"}, 1));
        };
        Node node = sum();
        if (!sees_operator()) return node;
        const bool negated = accept("not");
        wrap(node, Kind::binary, take());
        const std::size_t middle = at_;
        adopt(node, sum());
        if (negated) wrap(node, Kind::negation);
        if (!sees_operator()) return node;
        if ((reread_ += at_ - middle) > lexemes_.size()) refuse("it nests too many comparisons");
        const Inside inside = nest();
        at_ = middle;
        wrap(node, Kind::logic, "and");
        adopt(node, comparison());
        return node;
    }

    Node filtered() {
        Node node = signed_operand();
        while (sees({"|", "is"})) {
            if (take() == "|") {
                filter(node);
            } else {
                test(node);
            }
        }
        return node;
    }

    // As in Jinja, an unknown filter or test is an error at once, unless it is under a condition
    // and so may never run.
    void require_known(bool known, std::string_view what, const std::string& label) const {
        if (known || conditions_ > 0) return;
        refuse(fmt::format("coild does not implement the {} \"{}\"", what, printable(label)));
    }

    void filter(Node& node) {
        wrap(node, Kind::filter, name());
        require_known(has_filter(node.name), "filter", node.name);
        if (accept("(")) arguments(node);
    }

    void test(Node& node) {
        const bool negated = accept("not");
        wrap(node, Kind::test, name());
        require_known(has_test(node.name), "test", node.name);
        if (accept("(")) {
            arguments(node);
        } else if (sees(Lexeme::Kind::string) || sees(Lexeme::Kind::number) || sees({"[", "{"}) ||
                   (sees(Lexeme::Kind::name) && !sees({"else", "or", "and"}))) {
            adopt(node, postfixed());
        }
        if (negated) wrap(node, Kind::negation);
    }

    Node signed_operand() {
        if (!sees({"-", "+"})) return postfixed();
        const Inside inside = nest();
        Node node = constant(Value(std::int64_t{take() == "-" ? -1 : 1}));
        wrap(node, Kind::binary, "*");
        adopt(node, signed_operand());
        return node;
    }

    Node postfixed() {
        Node node = primary();
        while (true) {
            if (accept("(")) {
                wrap(node, Kind::call);
                arguments(node);
            } else if (accept("[")) {
                subscript(node);
            } else if (!accept(".")) {
                return node;
            } else if (sees(Lexeme::Kind::number)) {
                wrap(node, Kind::item);
                adopt(node, number());
            } else {
                attribute(node);
            }
        }
    }

    void attribute(Node& node) {
        wrap(node, Kind::attribute);
        node.value = Value(MarkedText(name()));
    }

    void arguments(Node& node) {
        for (bool first = true; goes_on(first, ")"); first = false) {
            if (sees({"*", "**"}))
                refuse(fmt::format("coild does not implement {} before an argument", peek().text));
            const std::string keyword = sees({"="}, 1) ? name() : "";
            if (!keyword.empty()) take();
            Node argument = expression();
            if (!keyword.empty()) wrap(argument, Kind::keyword, keyword);
            adopt(node, std::move(argument));
        }
    }

    void subscript(Node& node) {
        const auto bound = [&] { return sees({":", "]"}) ? constant(Value()) : expression(); };
        wrap(node, Kind::item);
        adopt(node, bound());
        if (accept(":")) {
            node.kind = Kind::slice;
            adopt(node, bound());
            adopt(node, accept(":") ? bound() : constant(Value()));
        }
        expect("]");
    }

    Node number() {
        const std::string& digits = take();
        const char* end = digits.data() + digits.size();
        std::int64_t integer = 0;
        double real = 0;
        const bool whole = digits.find_first_of(".eE") == std::string::npos;
        const auto result = whole ? std::from_chars(digits.data(), end, integer)
                                  : std::from_chars(digits.data(), end, real);
        if (result.ec != std::errc()) refuse(fmt::format("{} is out of range", printable(digits)));
        return constant(whole ? Value(integer) : Value(real));
    }

    Node collection(Kind kind, std::string_view end) {
        Node node = make(kind);
        for (bool first = true; goes_on(first, end); first = false) {
            adopt(node, expression());
            if (kind != Kind::dict) continue;
            expect(":");
            adopt(node, expression());
        }
        return node;
    }

    Node primary() {
        if (sees(Lexeme::Kind::number)) return number();
        if (sees(Lexeme::Kind::string)) {
            MarkedText text;
            while (sees(Lexeme::Kind::string)) text.append(take());
            return constant(Value(std::move(text)));
        }
        if (accept("[")) return collection(Kind::list, "]");
        if (accept("{")) return collection(Kind::dict, "}");
        if (accept("(")) {
            Node node = sees({")"}) ? make(Kind::tuple) : expressions();
            expect(")");
            return node;
        }
        if (accept("true") || accept("True")) return constant(Value(true));
        if (accept("false") || accept("False")) return constant(Value(false));
        if (accept("none") || accept("None")) return constant(Value());
        if (sees({"varargs", "caller"}))
            refuse(fmt::format("coild does not implement \"{}\"", peek().text));
        return make(Kind::variable, expect(Lexeme::Kind::name, "a value"));
    }

    std::vector<Lexeme> lexemes_;
    std::size_t at_ = 0;
    std::size_t reread_ = 0;
    int nesting_ = 0;
    int loops_ = 0;
    int conditions_ = 0;
};

}  // namespace

Node parse(std::string_view source) {
    return Parser(source).run();
}

}  // namespace coild::model::jinja
