find_package(CURL 7.84 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

# A subfolder may include only those before it. scripts/lint checks this.
set(folder_order io quant checkpoint graph weights tokenizer architectures gguf loader update
                 chat/jinja chat constraint hub)

coild_find_sources(sources *.cpp)
coild_library(model ${sources})
target_precompile_headers(coild_model PRIVATE
    <algorithm> <filesystem> <functional> <map> <set> <fmt/format.h> <nlohmann/json.hpp>)
target_link_libraries(coild_model
    PUBLIC fmt::fmt nlohmann_json::nlohmann_json
    PRIVATE CURL::libcurl OpenSSL::Crypto PkgConfig::PCRE2 PkgConfig::UTF8PROC)

# Converting weights is the slow part of a start, and its loops are written to vectorise.
set_source_files_properties(
    quant/file_blocks.cpp quant/panel_blocks.cpp update/low_rank_delta.cpp weights/panels.cpp
    PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_OPTIONS "-O3;-fno-trapping-math;-ffp-contract=off" SKIP_UNITY_BUILD_INCLUSION ON)
