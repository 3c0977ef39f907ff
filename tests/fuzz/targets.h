// Each target gives arbitrary bytes to one parser, and then uses what the parser made of them. It
// returns if the input is taken, and throws what the parser throws if it is refused.
#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "model/loader/model.h"

namespace coild::tests {

using FuzzTarget = void (*)(std::string_view input);

void fuzz_safetensors(std::string_view input);
void fuzz_gguf(std::string_view input);
void fuzz_pack(std::string_view input);
void fuzz_tokenizer(std::string_view input);
void fuzz_template(std::string_view input);
void fuzz_schema(std::string_view input);
void fuzz_regex(std::string_view input);
void fuzz_grammar(std::string_view input);
void fuzz_socket(std::string_view input);
void fuzz_http(std::string_view input);
void fuzz_adapter(std::string_view input);
void fuzz_reply(std::string_view input);
void fuzz_batch(std::string_view input);
void fuzz_prefixes(std::string_view input);
void fuzz_tuning(std::string_view input);
void fuzz_config(std::string_view input);
void fuzz_hub(std::string_view input);

/// Each has the folder of its name in corpus/.
inline const std::map<std::string, FuzzTarget> fuzz_targets{{"safetensors", fuzz_safetensors},
                                                            {"gguf", fuzz_gguf},
                                                            {"pack", fuzz_pack},
                                                            {"tokenizer", fuzz_tokenizer},
                                                            {"template", fuzz_template},
                                                            {"schema", fuzz_schema},
                                                            {"regex", fuzz_regex},
                                                            {"grammar", fuzz_grammar},
                                                            {"socket", fuzz_socket},
                                                            {"http", fuzz_http},
                                                            {"adapter", fuzz_adapter},
                                                            {"reply", fuzz_reply},
                                                            {"batch", fuzz_batch},
                                                            {"prefixes", fuzz_prefixes},
                                                            {"tuning", fuzz_tuning},
                                                            {"config", fuzz_config},
                                                            {"hub", fuzz_hub}};

/// The message with which the input is refused, if it is. Throws unless the refusal is of a kind
/// that coild writes for its users, and is fit to be shown.
std::optional<std::string> refusal_of(FuzzTarget target, std::string_view input);

/// For the targets that need a tokenizer.
const model::Model& fuzz_model();

/// No parser catches a std::logic_error, and refusal_of() lets it pass.
inline void expect(bool holds, const char* promise) {
    if (!holds) throw std::logic_error(std::string("It is not true that ") + promise);
}

}  // namespace coild::tests
