// Uses every part of the library, and prints one line for each for test_library.py to judge.
#include <coild/coild.h>

#include <future>
#include <iostream>

namespace {

void print_tokens(const char* name, const coild::Completion& completion) {
    std::cout << name << ' ' << completion.finish_reason;
    for (const std::uint32_t token : completion.tokens) std::cout << ' ' << token;
    std::cout << '\n';
}

void print_error(const char* name, const std::function<void()>& call) {
    try {
        call();
    } catch (const coild::Error& error) {
        std::cout << name << ' ' << error.code() << '\n';
    } catch (const std::logic_error& error) {
        std::cout << name << ' ' << error.what() << '\n';
    }
}

}  // namespace

int main(int /*argc*/, char** argv) {
    print_error("missing", [] { coild::Model("/no/such/model").score("x"); });
    print_error("misspelt", [&] { coild::Model(argv[1], {{"contxt", "9"}}).score("x"); });
    const coild::Model model(argv[1], {{"context", "200"}, {"chat_template", argv[2]}});
    print_error("long", [&] { model.score(std::string(201, 'x')); });
    print_error("bytes", [&] { model.score("\xff"); });

    coild::Options options;
    options.max_tokens = 8;
    options.seed = 5;
    options.top_k = 50;
    options.top_p = 0.9;
    auto other_thread =
        std::async(std::launch::async, [&] { return model.generate("x", options); });
    print_tokens("chat", model.chat({{"user", "x"}}, options));
    print_tokens("generate", other_thread.get());

    options.json_schema = R"({"const": true})";
    std::cout << "schema " << model.generate("x", options).text << '\n';
    options.on_text = [](std::string_view) { return false; };
    std::cout << "stopped " << model.generate("x", options).finish_reason << '\n';
    options.on_text = [](std::string_view) -> bool { throw std::logic_error("own"); };
    print_error("thrown", [&] { model.generate("x", options); });
    std::cout << "vectors " << model.embed(std::vector<std::string>(2100, "a")).size() << '\n';
}
