find_package(CURL 7.84 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

coild_library(model
    error.cpp
    model.cpp
    architectures/architecture.cpp
    architectures/gpt2.cpp
    architectures/llama.cpp
    architectures/rotary.cpp
    chat/call_reader.cpp
    chat/call_syntax.cpp
    chat/chat_template.cpp
    chat/jinja/builtins.cpp
    chat/jinja/filters.cpp
    chat/jinja/functions.cpp
    chat/jinja/json.cpp
    chat/jinja/lexer.cpp
    chat/jinja/operators.cpp
    chat/jinja/parser.cpp
    chat/jinja/render.cpp
    chat/jinja/tests.cpp
    chat/jinja/text.cpp
    chat/jinja/value.cpp
    constraint/alphabet.cpp
    constraint/code_points.cpp
    constraint/constraint.cpp
    constraint/determinise.cpp
    constraint/grammar.cpp
    constraint/intersection.cpp
    constraint/json_grammar.cpp
    constraint/numbers.cpp
    constraint/one_of.cpp
    constraint/regex.cpp
    constraint/regex_parser.cpp
    constraint/schema.cpp
    constraint/string_formats.cpp
    constraint/table.cpp
    formats/checkpoint.cpp
    formats/file.cpp
    formats/json_depth.cpp
    formats/json_file.cpp
    formats/json_in_order.cpp
    formats/json_text.cpp
    formats/model_files.cpp
    formats/safetensors.cpp
    formats/safetensors_files.cpp
    gguf/blocks.cpp
    gguf/gguf_config.cpp
    gguf/gguf_file.cpp
    gguf/gguf_model.cpp
    gguf/gguf_tokenizer.cpp
    hub/cache.cpp
    hub/hash.cpp
    hub/http.cpp
    hub/hub.cpp
    hub/repository.cpp
    hub/settings.cpp
    tokenizer/added_tokens.cpp
    tokenizer/bpe.cpp
    tokenizer/byte_level.cpp
    tokenizer/normalizer.cpp
    tokenizer/pattern.cpp
    tokenizer/tokenizer.cpp
    tokenizer/tokenizer_json.cpp
    tokenizer/utf8.cpp
    tokenizer/vocab_files.cpp
    tokenizer/vocabulary.cpp
    update/adapter.cpp
    update/low_rank_delta.cpp
    update/replacement.cpp
    update/revision.cpp
    update/slots.cpp
    weights/balance.cpp
    weights/encode.cpp
    weights/format.cpp
    weights/panels.cpp
)
target_link_libraries(coild_model
    PUBLIC fmt::fmt nlohmann_json::nlohmann_json
    PRIVATE CURL::libcurl OpenSSL::Crypto PkgConfig::PCRE2 PkgConfig::UTF8PROC)

# Converting weights is the slow part of a start, and its loops are written to vectorise.
set_source_files_properties(gguf/blocks.cpp update/low_rank_delta.cpp weights/encode.cpp weights/panels.cpp
    PROPERTIES
    COMPILE_OPTIONS "-O3;-fno-trapping-math;-ffp-contract=off" SKIP_UNITY_BUILD_INCLUSION ON)
