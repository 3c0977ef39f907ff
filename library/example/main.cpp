// Continues, scores and embeds a text. Usage: example MODEL TEXT
#include <coild/coild.h>

#include <iostream>

int main(int argc, char** argv) {
    if (argc != 3) {
        std::cerr << "Usage: example MODEL TEXT\n";
        return 2;
    }
    try {
        const coild::Model model(argv[1]);
        const std::string text = argv[2];

        coild::Options options;
        options.max_tokens = 20;
        options.temperature = 0;
        options.on_text = [](std::string_view piece) {
            std::cout << piece << std::flush;
            return true;
        };
        const coild::Completion completion = model.generate(text, options);
        std::cout << "\nfinish reason: " << completion.finish_reason << '\n';

        double logprob = 0;
        for (const coild::ScoredToken& token : model.score(text)) logprob += token.logprob;
        std::cout << "log-probability: " << logprob << '\n';

        std::cout << "embedding:";
        const std::vector<std::vector<float>> vectors = model.embed({text});
        for (std::size_t index = 0; index < 4; ++index) std::cout << ' ' << vectors[0][index];
        std::cout << " ...\n";
    } catch (const coild::Error& error) {
        std::cerr << error.code() << ": " << error.what() << '\n';
        return 1;
    }
}
